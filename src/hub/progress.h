#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace ingot {

// Shows a download on standard error: as a bar on a terminal, and as one line elsewhere. Call the
// result with the bytes so far. Small files show nothing.
std::function<void(uint64_t)> DownloadProgress(const std::string& name, uint64_t size);

}  // namespace ingot
