#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace ingot {

// The CPUs that this process may keep busy: the smaller of its affinity mask and its quota.
size_t UsableCpus();

// The tightest cgroup (v1 or v2) quota over this process, in whole CPUs. `root` holds proc and sys.
std::optional<size_t> CpuQuota(const std::filesystem::path& root);

}  // namespace ingot
