#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "runtime/plan.h"

namespace ingot {

// Time per kind of step, summed over calls and threads.
class Profile {
 public:
  struct Total {
    size_t calls = 0;
    double seconds = 0;
    double operations = 0;
  };

  // For Call::observe.
  std::function<void(const StepEvent&)> Observer(const Plan& plan);
  // A row per kind, the slowest first.
  std::vector<std::pair<std::string, Total>> Rows() const;
  std::string Table() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Total> totals_;
};

}  // namespace ingot
