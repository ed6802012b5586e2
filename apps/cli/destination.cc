#include "destination.h"

#include <fcntl.h>

#include <cerrno>

#include "base/error.h"

namespace ingot::cli {
namespace fs = std::filesystem;

bool IsDevice(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || path.string().starts_with("/dev/std") ||
         path.string().starts_with("/dev/fd/");
}

Descriptor OpenDevice(const fs::path& path) {
  Descriptor device(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!device) throw WriteError("open", path, errno);
  return device;
}

Destination::Destination(fs::path path, Console& console, fs::perms most)
    : path_(std::move(path)), console_(console) {
  if (IsDevice(path_)) {
    device_ = OpenDevice(path_);
  } else if (!path_.empty()) {
    file_.emplace(path_, most);
  }
}

void Destination::Write(std::string_view bytes) {
  constexpr size_t kBufferSize = size_t{64} << 10;
  buffer_ += bytes;
  if (buffer_.size() >= kBufferSize) Flush();
}

void Destination::Flush() {
  const std::string bytes = std::exchange(buffer_, {});
  if (file_) return file_->Append(AsBytes(bytes));
  if (device_) return WriteAll(device_.get(), AsBytes(bytes), path_);
  console_.Print(bytes);
}

void Destination::Commit() {
  Flush();
  if (file_) file_->Commit();
}

}  // namespace ingot::cli
