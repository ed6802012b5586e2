#pragma once

#include <chrono>

namespace ingot {

// The seconds that a thread's calls of models have spent in each stage.
struct StageTimes {
  static StageTimes& OfThisThread() {
    static thread_local StageTimes times;
    return times;
  }

  double gathering = 0;  // Of inputs, by a caller that makes its own batches.
  double tokenizing = 0;
  double running = 0;
};

// Adds its lifetime to a stage.
class StageTimer {
 public:
  explicit StageTimer(double StageTimes::* stage) : stage_(stage) {}
  StageTimer(const StageTimer&) = delete;
  StageTimer& operator=(const StageTimer&) = delete;
  ~StageTimer() {
    StageTimes::OfThisThread().*stage_ +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  double StageTimes::* stage_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace ingot
