#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace ingot {

// An environment variable; an empty one counts as unset.
std::optional<std::string> Variable(const char* name);

// $XDG_CACHE_HOME, else ~/.cache.
std::filesystem::path UserCacheFolder();

}  // namespace ingot
