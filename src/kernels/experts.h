#pragma once

#include "kernels/linear.h"
#include "kernels/rows.h"

namespace ingot::kernels {

// A mixture of experts. Each row goes to the experts with its highest router logits; an expert is
// down(gate(up(row))), and the results are summed with the softmax of those logits as weights.
struct Mixture {
  size_t experts;
  size_t chosen;
  // Whether that softmax is over the chosen logits, or over all.
  bool renormalise;
  Gate gate;
  WeightLayout up;
  WeightLayout down;
  // The packed weights of all experts, back to back.
  const std::byte* up_weights = nullptr;
  const std::byte* down_weights = nullptr;
};

// Groups the rows by expert, so that each expert's weights are read once for thousands of rows. A
// row's result has the same bits whatever the other rows and the number of threads.
void Mix(Threads& threads, const Mixture& mixture, const float* in, const float* logits,
         size_t rows, float* out);

}  // namespace ingot::kernels
