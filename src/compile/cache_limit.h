#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace ingot {

// The most bytes that compiled files may take together: $INGOT_CACHE_GB, or else 8 GB.
uint64_t CacheLimit();

// The cache may be in a folder that holds the user's files too, so only these names are its own.
bool IsCompiledName(std::string_view name);

void MarkUsed(const std::filesystem::path& file);

// For `size` bytes that are about to be written to `file`: removes what killed writers left beside
// it, and then the least recently used compiled files until all fit `limit`. A process that has
// mapped one keeps it until it ends.
void MakeRoomBeside(const std::filesystem::path& file, uint64_t limit, uint64_t size);

}  // namespace ingot
