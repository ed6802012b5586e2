#pragma once

#include <functional>
#include <string>

#include "ingot/signature.h"
#include "ingot/tensor.h"

namespace ingot {

// NumPy's default types are often not the model's, so numbers are cast, and `notify` hears of it.
// Refuses a cast that would change a whole number, or round a finite one to infinity.
Tensor CastFor(const TensorInfo& input, const Tensor& given,
               const std::function<void(const std::string&)>& notify);

}  // namespace ingot
