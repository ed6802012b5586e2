#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/json.h"

namespace ingot::toolchain {

std::string Sha256(Bytes bytes);
// The name within `folder`, the size and the SHA-256.
Json Listing(const std::filesystem::path& folder, const std::filesystem::path& name);
// A fast hash of the files' contents, for keys.
std::string Fingerprint(const std::vector<std::filesystem::path>& files);

}  // namespace ingot::toolchain
