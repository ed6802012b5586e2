#pragma once

// The settings of a build: typed flags over a config file over the defaults.

#include <filesystem>
#include <string>

#include "base/json.h"

namespace ingot::toolchain {

// Of config files, build folders and cache entries.
inline constexpr int kFormatVersion = 1;

// `flags` has the shape of a config file, and `file` may be empty. The result has every setting
// that can take effect, with absolute paths, and null for the section of a stage that is skipped.
// It resolves to itself. All mistakes are reported at once.
Json ResolveConfig(const std::filesystem::path& file, const Json& flags);

// Refuses what a later release wrote.
void RequireKnownFormat(const Json& stored, const std::filesystem::path& file);

// How far a measure may fall.
struct DropLimit {
  double amount;
  bool is_relative;

  // From a number, or a string such as "0.01" or "1%".
  static std::optional<DropLimit> Parse(const Json& value);
};

}  // namespace ingot::toolchain
