#include "base/container.h"

#include <xxhash.h>

#include <array>
#include <chrono>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/file_writer.h"
#include "base/sizes.h"

namespace ingot {
namespace {

// The file is a header, an entry per section, then the sections, each on a cache line.
constexpr std::array<char, 8> kMagic = {'i', 'n', 'g', 'o', 't', 0, 0, 1};

struct Header {
  std::array<char, 8> magic;
  int64_t modified;  // The file's time when it was written.
  uint64_t entries;
  uint64_t checksum;  // Of the entries.
};

struct Entry {
  std::array<char, 40> name;
  uint64_t offset;
  uint64_t size;
  uint64_t checksum;
};

constexpr size_t kAlwaysChecked = size_t{128} << 10;

uint64_t Checksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

// Whole seconds survive any file system. A time in the past cannot be that of a later write.
int64_t WritingTime() {
  using std::chrono::seconds;
  const auto now = std::chrono::floor<seconds>(std::chrono::system_clock::now());
  return std::chrono::nanoseconds(now.time_since_epoch() - seconds(2)).count();
}

}  // namespace

Container Container::Map(const std::filesystem::path& path) {
  const auto file = MappedFile::Open(path);
  const Header& header = AsArray<Header>(CheckedRange(file->bytes(), 0, sizeof(Header)))[0];
  if (header.magic != kMagic) throw DataError("not a compiled file of this release");
  const Bytes entries =
      CheckedRange(file->bytes(), sizeof(Header), CheckedMultiply(header.entries, sizeof(Entry)));
  if (Checksum(entries) != header.checksum) throw DataError("the list of sections is damaged");

  const bool touched = file->modified() != header.modified;
  Container container;
  for (const Entry& entry : AsArray<Entry>(entries)) {
    std::string name(entry.name.data(), strnlen(entry.name.data(), entry.name.size()));
    const Bytes bytes = CheckedRange(file->bytes(), entry.offset, entry.size);
    if (entry.offset % kCacheLine != 0 ||
        ((touched || bytes.size() <= kAlwaysChecked) && Checksum(bytes) != entry.checksum)) {
      throw DataError("the section {:?} is damaged", name);
    }
    container.Add(std::move(name), {bytes, file});
  }
  return container;
}

void Container::Save(const std::filesystem::path& path) const {
  std::vector<Entry> entries;
  size_t end = sizeof(Header) + sections_.size() * sizeof(Entry);
  for (const auto& [name, section] : sections_) {
    Entry entry{{}, RoundUp(end, kCacheLine), section.bytes.size(), Checksum(section.bytes)};
    name.copy(entry.name.data(), entry.name.size());
    entries.push_back(entry);
    end = entry.offset + entry.size;
  }
  const Bytes listing = std::as_bytes(std::span(entries));
  const Header header{kMagic, WritingTime(), entries.size(), Checksum(listing)};

  FileWriter writer(path);
  writer.Append(std::as_bytes(std::span(&header, 1)));
  writer.Append(listing);
  for (const auto& [name, section] : sections_) {
    constexpr std::array<std::byte, kCacheLine> kPadding{};
    writer.Append(Bytes(kPadding).first(RoundUp(writer.size(), kCacheLine) - writer.size()));
    writer.Append(section.bytes);
  }
  writer.SetModified(header.modified);
  writer.Commit();
}

void Container::Add(std::string name, Section section) {
  if (name.size() > sizeof(Entry::name)) throw RunError("the section name {} is too long", name);
  sections_.insert_or_assign(std::move(name), std::move(section));
}

const Container::Section& Container::Get(std::string_view name) const {
  const auto found = sections_.find(name);
  if (found == sections_.end()) throw DataError("the section {:?} is missing", name);
  return found->second;
}

}  // namespace ingot
