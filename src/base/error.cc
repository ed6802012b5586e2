#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace ingot {

bool Error::disk_full() const { return os_error_ == ENOSPC || os_error_ == EDQUOT; }

Error ReadError(const std::filesystem::path& path, int os_error) {
  return DataError("cannot read {}: {}", path.string(), std::generic_category().message(os_error));
}

Error WriteError(std::string_view operation, const std::filesystem::path& path, int os_error) {
  return {ErrorKind::kWrite,
          fmt::format("cannot {} {}: {}", operation, path.string(),
                      std::generic_category().message(os_error)),
          os_error, path.string()};
}

Error Located(std::string_view place, const Error& error) {
  return {error.kind(), fmt::format("{}: {}", place, error.what()), error.os_error(), error.path()};
}

}  // namespace ingot
