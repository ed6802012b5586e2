#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "kernels/activation.h"

namespace ingot {

// The activation of a node of that type; kNone if the type is not one. GELU's tanh form, which
// ONNX marks with an attribute, is "GeluTanh".
kernels::Activation ActivationNamed(std::string_view name);

// This form does not overflow.
template <class T>
T Softplus(T x) {
  return std::max(x, T{0}) + std::log1p(std::exp(-std::abs(x)));
}

}  // namespace ingot
