#pragma once

#include <string_view>

#include "kernels/activation.h"

namespace ingot {

// The activation of a node of that type; kNone if the type is not one. GELU's tanh form, which
// ONNX marks with an attribute, is "GeluTanh".
kernels::Activation ActivationNamed(std::string_view name);

}  // namespace ingot
