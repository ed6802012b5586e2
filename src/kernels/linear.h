#pragma once

#include <cstddef>

#include "base/threads.h"
#include "kernels/activation.h"
#include "kernels/packed_weights.h"

namespace ingot::kernels {

struct RowBlock {
  float* values;
  size_t stride;
  size_t rows;
};

// Fills a block with the rows of a matrix from `first` on, so that it need never exist whole.
using RowSource = absl::FunctionRef<void(size_t first, const RowBlock& block)>;

// out = activation(in * weights + bias + addend) * factor + residual, on dense rows.
struct Product {
  const float* in;
  size_t rows;
  const std::byte* weights;  // From PackWeights().
  float* out;
  Activation activation = Activation::kNone;
  const float* factor = nullptr;    // Shaped like `out`, or null.
  const float* residual = nullptr;  // Shaped like `out`, or null.
  // Which rows of `in` to take, or null for all in order.
  const uint32_t* row_numbers = nullptr;
  // Weights that the same thread will use next, to be fetched during the last panel; or null.
  const std::byte* next_weights = nullptr;
  const float* addend = nullptr;      // Shaped like `out`, or null.
  const RowSource* source = nullptr;  // In place of `in`.
  size_t out_stride = 0;              // If the rows of `out` do not adjoin.
};

// A row's result has the same bits whatever the other rows and the number of threads.
void Multiply(Threads& threads, const WeightLayout& layout, const Product& product);

}  // namespace ingot::kernels
