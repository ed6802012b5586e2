#pragma once

#include <string>
#include <string_view>

#include "base/file_writer.h"

namespace ingot::mlir {

// Text on its way to a file. It holds a small buffer, however much passes through.
class TextStream {
 public:
  explicit TextStream(const std::filesystem::path& path) : file_(path) {}

  void Write(std::string_view text);
  // Two capital digits for each byte.
  void WriteHex(Bytes bytes);
  void Flush();
  void Commit();

 private:
  FileWriter file_;
  std::string buffer_;
};

}  // namespace ingot::mlir
