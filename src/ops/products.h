#pragma once

#include <cstddef>

#include "graph/node.h"
#include "kernels/packed_weights.h"

namespace ingot {

// The inputs of ingot.Linear, which is activation(x * weights' + bias) * factor + residual over the
// last axis of x. Weights are [columns, channels]; factor and residual have the output's shape.
// ingot.PackedLinear is the same, with weights and bias packed into one tensor of bytes.
enum LinearInput : size_t {
  kLinearRows,
  kLinearWeights,
  kLinearBias,
  kLinearFactor,
  kLinearResidual
};

kernels::WeightLayout PackedLinearLayout(const Node& node);

}  // namespace ingot
