#pragma once

#include <chrono>
#include <functional>

namespace ingot {

// While one lives, ingot's long calls on its thread call `check` about ten times a second. Whatever
// that throws ends the call, and leaves every model and session usable.
class Interruption {
 public:
  explicit Interruption(std::function<void()> check);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  // Marks a place where a call may end.
  static void Point();

 private:
  std::function<void()> check_;
  Interruption* outer_;
  std::chrono::nanoseconds last_;
};

}  // namespace ingot
