#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "console.h"

namespace ingot::cli {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Tells how far a run has come, once it has taken long enough for someone to wonder.
class Progress {
 public:
  // `fraction` is how much of the input is done, if that is known.
  Progress(Console& console, uint64_t rows, std::optional<double> fraction,
           const char* unit = "rows")
      : console_(console), unit_(unit), first_rows_(rows), first_fraction_(fraction.value_or(0)) {}

  void Update(uint64_t rows, std::optional<double> fraction);
  double seconds() const { return since_start_.seconds(); }

 private:
  Console& console_;
  const char* unit_;
  uint64_t first_rows_;
  double first_fraction_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace ingot::cli
