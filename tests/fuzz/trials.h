#pragma once

// What is done with a model that loads.

#include <span>

#include "ingot/model.h"
#include "ingot/tensor.h"

namespace ingot::fuzz {

// Of ones and zeros, or of short strings.
Tensor Filled(DType dtype, const std::vector<int64_t>& shape);
// Reads every byte, so that AddressSanitizer sees them.
void Read(std::span<const Tensor> tensors);
// Calls the method of every task.
void UseEveryWay(const Model& model);

}  // namespace ingot::fuzz
