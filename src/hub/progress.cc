#include "hub/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <indicators/progress_bar.hpp>
#include <iostream>

namespace ingot {

DownloadProgress::DownloadProgress(const std::string& name, uint64_t size) : size_(size) {
  constexpr uint64_t kMegabyte = 1'000'000;
  if (size < 2 * kMegabyte) return;
  // The title has a line to itself, because a bar that wraps cannot be drawn over.
  std::cerr << fmt::format("Downloading {:?} ({} MB)\n", name, size / kMegabyte);
  if (isatty(STDERR_FILENO) == 0) return;
  namespace option = indicators::option;
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::BarWidth(20), option::ShowPercentage(true), option::ShowRemainingTime(true),
      option::Stream(std::cerr));
}

DownloadProgress::~DownloadProgress() {
  // What comes next, most likely an error, starts on its own line.
  if (bar_ && bar_->current() > 0 && !bar_->is_completed()) std::cerr << '\n';
}

void DownloadProgress::Show(uint64_t done) {
  if (!bar_ || bar_->is_completed()) return;
  if (const size_t percent = done * 100 / size_; percent != bar_->current()) {
    bar_->set_progress(percent);
  }
}

}  // namespace ingot
