#include "base/container.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <vector>

#include "base/buffer.h"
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
  return Read({file->bytes(), file}, file->modified());
}

Container Container::Parse(Bytes bytes) {
  const auto buffer = std::make_shared<Buffer>();
  std::byte* copy = buffer->Reserve(bytes.size());
  std::ranges::copy(bytes, copy);
  return Read({{copy, bytes.size()}, buffer}, std::nullopt);
}

Container Container::Read(const Section& whole, std::optional<int64_t> modified) {
  const Header& header = AsArray<Header>(CheckedRange(whole.bytes, 0, sizeof(Header)))[0];
  if (header.magic != kMagic) throw DataError("not a compiled file of this release");
  const Bytes entries =
      CheckedRange(whole.bytes, sizeof(Header), CheckedMultiply(header.entries, sizeof(Entry)));
  if (Checksum(entries) != header.checksum) throw DataError("the list of sections is damaged");

  const bool touched = modified != header.modified;
  Container container;
  for (const Entry& entry : AsArray<Entry>(entries)) {
    std::string name(entry.name.data(), strnlen(entry.name.data(), entry.name.size()));
    const Bytes bytes = CheckedRange(whole.bytes, entry.offset, entry.size);
    if (entry.offset % kCacheLine != 0 ||
        ((touched || bytes.size() <= kAlwaysChecked) && Checksum(bytes) != entry.checksum)) {
      throw DataError("the section {:?} is damaged", name);
    }
    container.Add(std::move(name), {bytes, whole.owner});
  }
  return container;
}

void Container::Write(int64_t modified, const std::function<void(Bytes)>& append) const {
  std::vector<Entry> entries;
  size_t end = sizeof(Header) + sections_.size() * sizeof(Entry);
  for (const auto& [name, section] : sections_) {
    Entry entry{{}, RoundUp(end, kCacheLine), section.bytes.size(), Checksum(section.bytes)};
    name.copy(entry.name.data(), entry.name.size());
    entries.push_back(entry);
    end = entry.offset + entry.size;
  }
  const Bytes listing = std::as_bytes(std::span(entries));
  const Header header{kMagic, modified, entries.size(), Checksum(listing)};

  append(std::as_bytes(std::span(&header, 1)));
  append(listing);
  size_t written = sizeof(Header) + listing.size();
  for (const auto& [name, section] : sections_) {
    constexpr std::array<std::byte, kCacheLine> kPadding{};
    append(Bytes(kPadding).first(RoundUp(written, kCacheLine) - written));
    append(section.bytes);
    written = RoundUp(written, kCacheLine) + section.bytes.size();
  }
}

void Container::Save(const std::filesystem::path& path) const {
  const int64_t modified = WritingTime();
  FileWriter writer(path);
  Write(modified, [&](Bytes bytes) { writer.Append(bytes); });
  writer.SetModified(modified);
  writer.Commit();
}

std::string Container::Serialize() const {
  std::string text;
  text.reserve(sizeof(Header) + size() + sections_.size() * (sizeof(Entry) + kCacheLine));
  Write(0, [&](Bytes bytes) { text += AsText(bytes); });
  return text;
}

Container Container::Copied() const {
  const auto buffer = std::make_shared<Buffer>();
  std::byte* next = buffer->Reserve(size() + sections_.size() * kCacheLine);
  Container copy;
  for (const auto& [name, section] : sections_) {
    std::ranges::copy(section.bytes, next);
    copy.Add(name, {{next, section.bytes.size()}, buffer});
    next += RoundUp(section.bytes.size(), kCacheLine);
  }
  return copy;
}

size_t Container::size() const {
  size_t total = 0;
  for (const auto& [name, section] : sections_) total += section.bytes.size();
  return total;
}

uint64_t Container::Fingerprint() const {
  uint64_t hash = 0;
  for (const auto& [name, section] : sections_) {
    hash = XXH3_64bits_withSeed(name.data(), name.size(), hash ^ Checksum(section.bytes));
  }
  return hash;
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
