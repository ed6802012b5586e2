#include "hub/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <indicators/progress_bar.hpp>
#include <iostream>
#include <memory>

namespace ingot {

std::function<void(uint64_t)> DownloadProgress(const std::string& name, uint64_t size) {
  constexpr uint64_t kMegabyte = 1'000'000;
  if (size < 2 * kMegabyte) return [](uint64_t) {};
  const std::string title = fmt::format("Downloading {} ({} MB)", name, size / kMegabyte);
  if (isatty(STDERR_FILENO) == 0) {
    std::cerr << title << '\n';
    return [](uint64_t) {};
  }
  namespace option = indicators::option;
  const auto bar = std::make_shared<indicators::ProgressBar>(
      option::PrefixText(title + ' '), option::BarWidth(20), option::ShowPercentage(true),
      option::ShowRemainingTime(true), option::Stream(std::cerr));
  return [bar, size](uint64_t done) {
    if (const size_t percent = done * 100 / size; percent != bar->current())
      bar->set_progress(percent);
  };
}

}  // namespace ingot
