#pragma once

#include <span>

namespace ingot::kernels {

enum class Activation {
  kNone,
  kRelu,
  kGelu,
  kGeluTanh,
  kSilu,
  kSigmoid,
  kTanh,
  kRelu6,
  kHardSwish
};

void Activate(Activation activation, std::span<const float> in, float* out);

}  // namespace ingot::kernels
