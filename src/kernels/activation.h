#pragma once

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

}  // namespace ingot::kernels
