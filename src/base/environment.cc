#include "base/environment.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace ingot {

std::optional<std::string> Variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::filesystem::path UserCacheFolder() {
  if (const auto folder = Variable("XDG_CACHE_HOME")) return *folder;
  if (const auto home = Variable("HOME")) return std::filesystem::path(*home) / ".cache";
  const passwd* user = getpwuid(getuid());
  return std::filesystem::path(user != nullptr ? user->pw_dir : "/") / ".cache";
}

}  // namespace ingot
