#pragma once

// From floats to integers, with q = saturate(round_half_even(x / scale) + zero_point).

#include <optional>
#include <span>
#include <vector>

#include "ingot/tensor.h"

namespace ingot::toolchain {

struct Range {
  float low = 0;
  float high = 0;
};

struct Step {
  float scale;
  int zero;
};

// The integers that values are rounded to.
struct Levels {
  // With `is_reduced`, no sum of two products with a uint8 leaves int16.
  static Levels Of(DType dtype, bool is_symmetric, bool is_reduced = false);
  // The range is first stretched to hold 0.
  Step StepFor(Range range, float least_scale = 0) const;

  DType dtype;
  int low;
  int high;
  std::optional<int> fixed_zero;
};

// The scale and the zero point are vectors, or scalars if there was no axis.
struct Rounded {
  Tensor values;
  Tensor scale;
  Tensor zero;
};

// Each place on `axis` gets its own step. `least_scales` is empty, or has one for each.
Rounded Round(const Tensor& weights, std::optional<size_t> axis, const Levels& levels,
              std::span<const float> least_scales = {});

// A [K, N] matrix as MatMulNBits takes it: blocks of 4 bits along K, for each column.
Rounded RoundBlocks(const Tensor& matrix, int64_t block, bool is_symmetric);

}  // namespace ingot::toolchain
