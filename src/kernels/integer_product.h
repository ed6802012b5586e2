#pragma once

// The products of ONNX's quantised operators: 8-bit values at their full range, with zero points,
// summed exactly on every instruction set.

#include <cstdint>
#include <span>

#include "base/threads.h"
#include "kernels/activation.h"
#include "kernels/tiles/tile.h"

namespace ingot::kernels {

// Packed weights are the sum of each column, then the panels.
struct IntegerLayout {
  IntegerLayout(size_t channels, size_t columns, bool signed_weights);

  size_t channels;
  size_t columns;
  bool signed_weights;
  // Without an instruction for unsigned by signed bytes that cannot saturate, values are int16.
  bool widens;
  const TileSet* tiles;
  size_t depth;  // In lanes.
  size_t panels;
  size_t panel_offset;
  size_t panel_bytes;
  size_t bytes;
};

// `weights` has a row per channel. `packed` is on a cache line.
void PackIntegers(const IntegerLayout& layout, const uint8_t* weights, std::byte* packed);

// sums = (in - row zero) * (weights - column zero). With scales, the output is the floats
// activation(sums * scale + bias) + residual; without, it is the sums as int32.
struct IntegerProduct {
  const uint8_t* in;
  bool signed_rows;
  size_t rows;
  const std::byte* weights;
  // Each has one number for all, or one for each.
  std::span<const int32_t> row_zeros;
  std::span<const int32_t> column_zeros;
  void* out;
  std::span<const float> scales = {};
  const float* bias = nullptr;
  Activation activation = Activation::kNone;
  const float* residual = nullptr;
};

void Multiply(Threads& threads, const IntegerLayout& layout, const IntegerProduct& product);

struct Extremes {
  float low;
  float high;
};

// Of the values and zero.
Extremes ExtremesOf(std::span<const float> values);

// The low bytes of clamp(round(value / scale) + zero, range).
void Quantise(std::span<const float> values, float scale, float zero, Extremes range, uint8_t* out);

}  // namespace ingot::kernels
