#include "tables/numpy_files.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include "base/sizes.h"

namespace ingot {
namespace {

// Each number in as many bytes as its type has, lowest first.
template <class... Numbers>
std::string Pack(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

// An .npz file is a ZIP archive. This one is always ZIP64, so sizes and offsets are in extra
// fields.
constexpr uint16_t kZip64Version = 45;
constexpr uint32_t kSeeZip64 = UINT32_MAX;

}  // namespace

std::string NpyHeader(std::string_view type, std::span<const uint64_t> shape) {
  constexpr size_t kPrefixSize = 10;
  const std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{})}}",
                                       type, fmt::join(shape, ", "), shape.empty() ? "" : ",");
  const auto size =
      static_cast<uint16_t>(RoundUp(kPrefixSize + text.size() + 1, kNpyHeaderSize) - kPrefixSize);
  return fmt::format("\x93NUMPY{}{:{}}\n", Pack(uint16_t{1}, size), text, size - 1);
}

std::string NpzWriter::Describe(const Member& member, bool in_directory) {
  constexpr uint16_t kNameIsUtf8 = 1 << 11;
  constexpr uint16_t kStored = 0;
  constexpr uint32_t kStartOf1980 = 0x21 << 16;
  const std::string sizes =
      Pack(member.size, member.size) + (in_directory ? Pack(member.offset) : "");
  const std::string extra = Pack(uint16_t{1}, static_cast<uint16_t>(sizes.size())) + sizes;
  const std::string common =
      Pack(kZip64Version, kNameIsUtf8, kStored, kStartOf1980, member.crc, kSeeZip64, kSeeZip64,
           static_cast<uint16_t>(member.name.size()), static_cast<uint16_t>(extra.size()));
  if (!in_directory) return "PK\3\4" + common + member.name + extra;
  const std::string no_comment_or_attributes(10, '\0');
  return "PK\1\2" + Pack(kZip64Version) + common + no_comment_or_attributes + Pack(kSeeZip64) +
         member.name + extra;
}

void NpzWriter::StartArray(const std::string& name, std::string_view type,
                           std::span<const uint64_t> shape) {
  Flush();
  file_.Append(AsBytes(Describe(members_.emplace_back(name + ".npy", file_.size()), false)));
  pending_ = NpyHeader(type, shape);
}

void NpzWriter::Append(Bytes elements) {
  constexpr size_t kChunk = size_t{1} << 18;
  pending_ += AsText(elements);
  if (pending_.size() >= kChunk) Flush();
}

void NpzWriter::Flush() {
  if (pending_.empty()) return;
  members_.back().size += pending_.size();
  members_.back().crc = crc32_z(members_.back().crc,
                                reinterpret_cast<const Bytef*>(pending_.data()), pending_.size());
  file_.Append(AsBytes(pending_));
  pending_.clear();
}

void NpzWriter::Commit() {
  Flush();
  std::string directory;
  for (const Member& member : members_) {
    file_.Overwrite(member.offset, AsBytes(Describe(member, false)));
    directory += Describe(member, true);
  }
  const uint64_t start = file_.size();
  const uint64_t size = directory.size();
  const uint64_t count = members_.size();
  constexpr uint32_t kDisk = 0;
  directory += "PK\6\6" + Pack(uint64_t{44}, kZip64Version, kZip64Version, kDisk, kDisk, count,
                               count, size, start);
  directory += "PK\6\7" + Pack(kDisk, start + size, uint32_t{1});
  directory += "PK\5\6" + Pack(kDisk, kSeeZip64, kSeeZip64, kSeeZip64, uint16_t{0});
  file_.Append(AsBytes(directory));
  file_.Commit();
}

}  // namespace ingot
