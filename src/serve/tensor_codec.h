#pragma once

// Tensors in the Open Inference Protocol: as JSON, or as bytes after it.

#include "ingot/tensor.h"
#include "serve/fields.h"

namespace ingot::serve {

// As in "FP32".
std::string_view ProtocolName(DType dtype);

// From an entry of "inputs". If its elements are binary, they are taken off the front of `bytes`,
// which the tensor may then view.
Tensor ReadTensor(const Fields& input, std::string_view& bytes);

// An entry of "outputs". Given `bytes`, its elements go there.
std::string WriteTensor(std::string_view name, const Tensor& tensor, std::string* bytes);

}  // namespace ingot::serve
