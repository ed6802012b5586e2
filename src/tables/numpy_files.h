#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_writer.h"

namespace ingot {

// A matrix's is always this long, so that it can be written again once the rows are counted.
inline constexpr size_t kNpyHeaderSize = 128;

// What precedes the elements in a .npy file. `type` is NumPy's, such as "<f4".
std::string NpyHeader(std::string_view type, std::span<const uint64_t> shape);

// Writes an .npz file, an array at a time, without holding any. libzip would pull its data, and
// write around FileWriter.
class NpzWriter {
 public:
  explicit NpzWriter(const std::filesystem::path& path) : file_(path) {}

  void StartArray(const std::string& name, std::string_view type, std::span<const uint64_t> shape);
  void Append(Bytes elements);
  void Commit();

 private:
  struct Member {
    std::string name;
    uint64_t offset;
    uint64_t size = 0;
    uint32_t crc = 0;
  };

  static std::string Describe(const Member& member, bool in_directory);
  void Flush();

  FileWriter file_;
  std::vector<Member> members_;
  std::string pending_;
};

}  // namespace ingot
