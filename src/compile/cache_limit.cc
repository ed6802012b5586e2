#include "compile/cache_limit.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/file_writer.h"

namespace ingot {
namespace fs = std::filesystem;

uint64_t CacheLimit() {
  constexpr double kMostBytes = 1e18;
  double gigabytes = 0;
  if (!absl::SimpleAtod(Variable("INGOT_CACHE_GB").value_or("8"), &gigabytes) ||
      !(gigabytes >= 0)) {
    throw UsageError("INGOT_CACHE_GB must be a number of gigabytes, such as 20 or 0.5");
  }
  return static_cast<uint64_t>(std::min(gigabytes * 1e9, kMostBytes));
}

bool IsCompiledName(std::string_view name) {
  constexpr size_t kDigits = 16;
  if (name.find_first_not_of("0123456789abcdef") != kDigits) return false;
  name.remove_prefix(kDigits);
  return name == ".ingot" || name.starts_with(".ingot.ingot-tmp-");
}

// Reading alone seldom moves the access time, and the modification time tells a damaged file.
void MarkUsed(const fs::path& file) {
  const std::array<timespec, 2> times{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  utimensat(AT_FDCWD, file.c_str(), times.data(), 0);
}

void MakeRoomBeside(const fs::path& file, uint64_t limit, uint64_t size) {
  std::vector<std::tuple<time_t, long, fs::path, uint64_t>> by_use;
  uint64_t total = size;
  std::error_code error;
  for (fs::directory_iterator entry(file.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (!IsCompiledName(path.filename().string())) continue;
    RemoveIfAbandoned(path);
    struct stat status{};
    if (path == file || path.extension() != ".ingot" || lstat(path.c_str(), &status) != 0) continue;
    total += status.st_size;
    by_use.emplace_back(status.st_atim.tv_sec, status.st_atim.tv_nsec, path, status.st_size);
  }
  std::ranges::sort(by_use);
  for (const auto& [seconds, nanoseconds, path, bytes] : by_use) {
    if (total <= limit) return;
    // Another process may be removing it too.
    unlink(path.c_str());
    total -= bytes;
  }
}

}  // namespace ingot
