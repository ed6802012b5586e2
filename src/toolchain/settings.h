#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/json.h"

namespace ingot::toolchain {

// Each setting that a config may hold: its kind, its choices and its default.

using Problems = std::vector<std::string>;

// Whether `word` is one of `words`, which have spaces between them.
bool Lists(std::string_view words, std::string_view word);

// Copies the good values of `given` over `merged`. A null section stays, to skip its stage.
// `path` is where `given` stands in the config, and relative paths start at `base`.
void Overlay(const Json& given, const std::string& path, const std::filesystem::path& base,
             Json& merged, Problems& problems);

// Every setting that takes effect at the precision of `given`. Any other that is set is a problem.
Json WithDefaults(const Json& given, Problems& problems);

}  // namespace ingot::toolchain
