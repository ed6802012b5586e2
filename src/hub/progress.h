#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace indicators {
class ProgressBar;
}

namespace ingot {

// Shows a download on standard error: as a bar on a terminal, and as one line elsewhere. Small
// files show nothing.
class DownloadProgress {
 public:
  DownloadProgress(const std::string& name, uint64_t size);
  ~DownloadProgress();

  void Show(uint64_t done);

 private:
  uint64_t size_;
  std::unique_ptr<indicators::ProgressBar> bar_;
};

}  // namespace ingot
