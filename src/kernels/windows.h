#pragma once

// The windows that convolution and pooling slide over any number of axes.

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/sizes.h"

namespace ingot::kernels {

// Tap t of step s reads the place s * stride + t * dilation - before.
struct WindowAxis {
  int64_t taps;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t size = 0;   // Of the input.
  int64_t steps = 0;  // The size of the output.
  int64_t before = 0;
  int64_t after = 0;

  struct Taps {
    int64_t first;
    int64_t end;
  };

  int64_t Place(int64_t step, int64_t tap) const { return step * stride + tap * dilation - before; }
  // Those that read places from `low` up to `high`.
  Taps Within(int64_t step, int64_t low, int64_t high) const {
    const int64_t start = Place(step, 0);
    const int64_t first = start >= low ? 0 : std::min(taps, DivideUp(low - start, dilation));
    if (Place(step, taps - 1) < high) return {first, taps};
    return {first, std::max(first, DivideUp(high - start, dilation))};
  }
};

using WindowAxes = absl::InlinedVector<WindowAxis, 3>;

// The product of one member over all axes.
inline size_t Total(const WindowAxes& axes, int64_t WindowAxis::* member) {
  size_t total = 1;
  for (const WindowAxis& axis : axes) total = CheckedMultiply(total, axis.*member);
  return total;
}

// Goes through the windows of a batch of images in order, and tells what each reads.
class WindowWalk {
 public:
  // A row of taps along the last axis, which lies within the input on all other axes.
  struct Line {
    int64_t pixel;  // The first of that row of the input, counted through the batch.
    int64_t tap;    // The first of that row of the window.
  };

  WindowWalk(const WindowAxes& axes, size_t position)
      : axes_(axes), last_(axes.back()), row_(position / last_.steps), x_(position % last_.steps) {
    FindLines();
  }

  // How many windows from this one on are sure to have the same lines and taps within the input.
  int64_t Alike() const {
    const int64_t room = last_.size - 1 - Place(last_.taps - 1);
    return Place(0) < 0 || room < 0 ? 1 : std::min(room / last_.stride + 1, last_.steps - x_);
  }
  // By no more than Alike().
  void Next(int64_t count = 1) {
    x_ += count;
    if (x_ < last_.steps) return;
    x_ = 0;
    ++row_;
    FindLines();
  }

  std::span<const Line> lines() const { return lines_; }
  // On each line: the taps that lie within the input, and where one of them does.
  WindowAxis::Taps taps() const { return last_.Within(x_, 0, last_.size); }
  int64_t Place(int64_t tap) const { return last_.Place(x_, tap); }
  // How many taps lie within the input, or within it and its padding.
  int64_t Count(bool with_padding) const {
    const auto [first, end] =
        with_padding ? last_.Within(x_, -last_.before, last_.size + last_.after) : taps();
    return (end - first) * (with_padding ? padded_lines_ : std::ssize(lines_));
  }

  // Calls visit(pixel, tap) for each tap that lies within the input.
  template <class Visit>
  void ForEachTap(const Visit& visit) const {
    const auto [first, end] = taps();
    for (const Line& line : lines_) {
      for (int64_t tap = first; tap < end; ++tap) visit(line.pixel + Place(tap), line.tap + tap);
    }
  }

 private:
  void FindLines();

  const WindowAxes& axes_;
  WindowAxis last_;
  int64_t row_;
  int64_t x_;
  absl::InlinedVector<Line, 16> lines_;
  int64_t padded_lines_ = 1;
};

}  // namespace ingot::kernels
