#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "ingot/compute.h"

namespace ingot::kernels {

// int8 rows are rotated in blocks of this many channels, which spreads outliers over them.
inline constexpr size_t kRotationBlock = 128;

// The bounds of an int16 row. Two of its values add within int16, and by Cauchy-Schwarz no dot
// product of two rows leaves int32, even if rounding moves each value by 1.
inline constexpr int kLargestInt16 = 16382;
inline float LargestInt16Norm(size_t channels) {
  return 46300 - std::sqrt(static_cast<float>(channels));
}

// Smaller values would have squares that underflow, and so a norm that does not bound them.
inline constexpr float kSmallestStep = 1e-20f;

// How a row of floats becomes integers. Activations and weights go the same way.
struct Rounding {
  Compute compute;  // int16 or int8.
  size_t padded;    // A result of PaddedChannels(), no less than the row's length.
  // Each channel x becomes x * scale + shift first.
  const float* scale;
  const float* shift;
  // Stores int8 plus 128.
  bool as_unsigned;
};

// Follows the integers of a rounded row.
struct RowTrailer {
  int32_t winograd_term;  // The sum of the products of paired lanes; a float's bits in fp32.
  float step;             // The value of 1. NaN if the row was not finite.
};

// The channels of a row after padding with zeros.
size_t PaddedChannels(Compute compute, size_t channels);

// A row, or a segment of one that begins at `first_channel` of the scale and the shift. `out` is on
// a cache line, and receives `padded` integers and then a RowTrailer.
struct RowToRound {
  std::span<const float> values;
  size_t first_channel;
  std::byte* out;
};

// Rounds rows a group at a time: alone, a short row would mostly wait for its own norm. Each row's
// result is its own, and is written no later than the destructor.
class Rounder {
 public:
  explicit Rounder(const Rounding& rounding);
  Rounder(const Rounder&) = delete;
  Rounder& operator=(const Rounder&) = delete;
  ~Rounder() { Flush(); }

  void Add(const RowToRound& row) {
    group_[count_++] = row;
    if (count_ == group_.size()) Flush();
  }
  void Flush();

 private:
  Rounding rounding_;
  std::array<RowToRound, 16> group_;
  size_t count_ = 0;
  float* scratch_;  // The thread's own, so a thread has one Rounder at a time.
};

}  // namespace ingot::kernels
