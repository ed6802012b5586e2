#include "ingot/interruption.h"

#include <ctime>
#include <utility>

namespace ingot {
namespace {

thread_local Interruption* innermost = nullptr;

// The coarse clock is cheap enough to read at every step of a plan.
std::chrono::nanoseconds Now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

Interruption::Interruption(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost, this)), last_(Now()) {}

Interruption::~Interruption() { innermost = outer_; }

void Interruption::Point() {
  constexpr std::chrono::milliseconds kInterval(100);
  Interruption* const current = innermost;
  if (current == nullptr || Now() - current->last_ < kInterval) return;
  current->check_();
  current->last_ = Now();
}

}  // namespace ingot
