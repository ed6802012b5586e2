#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/file_writer.h"
#include "console.h"

namespace ingot::cli {

// Such as /dev/null or a pipe, which a finished file must not replace.
bool IsDevice(const std::filesystem::path& path);
Descriptor OpenDevice(const std::filesystem::path& path);

// Buffered output to standard output, a device, or a file that appears only once it is whole.
class Destination {
 public:
  // An empty path is standard output. A new file gets no permission beyond `most`.
  Destination(std::filesystem::path path, Console& console,
              std::filesystem::perms most = std::filesystem::perms::all);

  void Write(std::string_view bytes);
  void Flush();
  void Commit();

 private:
  std::filesystem::path path_;
  Console& console_;
  std::optional<FileWriter> file_;
  Descriptor device_;
  std::string buffer_;
};

}  // namespace ingot::cli
