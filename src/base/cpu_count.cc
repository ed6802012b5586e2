#include "base/cpu_count.h"

#include <absl/strings/str_split.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <vector>

namespace ingot {
namespace fs = std::filesystem;
namespace {

// "max" (v2) and -1 (v1) mean no quota. A fraction rounds down: one more thread would be throttled,
// and the others would wait for it.
std::optional<size_t> QuotaOfGroup(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::max<size_t>(1, quota / period);
}

}  // namespace

std::optional<size_t> CpuQuota(const fs::path& root) {
  std::optional<size_t> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, "cpu") == 0) continue;
    // Every ancestor limits the group. In a container, only the mount's root may exist.
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const auto quota = QuotaOfGroup(root / "sys/fs/cgroup" / fields[1] / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

size_t UsableCpus() {
  std::array<cpu_set_t, 8> mask{};  // Room for 8,192 CPUs, the kernel's maximum.
  sched_getaffinity(0, sizeof(mask), mask.data());
  const auto allowed = static_cast<size_t>(std::max(1, CPU_COUNT_S(sizeof(mask), mask.data())));
  return std::min(allowed, CpuQuota("/").value_or(allowed));
}

}  // namespace ingot
