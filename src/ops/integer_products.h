#pragma once

#include "ingot/tensor.h"

namespace ingot {

// The inputs of ingot.IntegerLinear, which is MatMulInteger with packed weights. With a scale, for
// all columns or for each, it goes on to activation(sums * scale + bias) + residual. Its attributes
// are "channels", "columns", "signed" for the weights, and "activation".
enum IntegerInput : size_t {
  kIntegerRows,
  kIntegerWeights,
  kIntegerRowZeros,
  kIntegerColumnZeros,
  kIntegerScale,
  kIntegerBias,
  kIntegerResidual
};

// Of a matrix of int8 or uint8, for the active instruction set.
Tensor PackedIntegers(const Tensor& weights);

}  // namespace ingot
