#pragma once

// Written by `scripts/bench catalog`, from its runs.

namespace ingot::toolchain {

inline constexpr const char* kCatalogEntries = R"([])";

}  // namespace ingot::toolchain
