#pragma once

#include <filesystem>
#include <string>

namespace ingot {

// For a file that a snapshot lacks, when no list of its commit's files can be had: whether to go
// on as if the commit lacked it too. That is so only if being wrong could not change a result.
bool MayAssumeAbsent(const std::filesystem::path& snapshot, const std::string& path);

}  // namespace ingot
