#include "kernels/windows.h"

#include <utility>

namespace ingot::kernels {

void WindowWalk::FindLines() {
  lines_ = {{0, 0}};
  padded_lines_ = 1;
  int64_t rest = row_;
  Line unit{last_.size, last_.taps};
  for (size_t index = axes_.size() - 1; index-- > 0;) {
    const WindowAxis& axis = axes_[index];
    const int64_t step = rest % axis.steps;
    const auto inner = std::exchange(lines_, {});
    const auto [first, end] = axis.Within(step, 0, axis.size);
    for (int64_t tap = first; tap < end; ++tap) {
      for (const Line& line : inner) {
        lines_.push_back(
            {line.pixel + axis.Place(step, tap) * unit.pixel, line.tap + tap * unit.tap});
      }
    }
    padded_lines_ *= axis.Within(step, -axis.before, axis.size + axis.after).end;
    unit = {unit.pixel * axis.size, unit.tap * axis.taps};
    rest /= axis.steps;
  }
  for (Line& line : lines_) line.pixel += rest * unit.pixel;
}

}  // namespace ingot::kernels
