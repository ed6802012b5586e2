#pragma once

#include "ops/operator.h"

namespace ingot {

// The elements that a Shape, Size or ingot.Sizes node gives; nothing if a Dim cannot hold one.
//
// ingot.Sizes is all that remains of an exporter's shape arithmetic. Its attribute "terms" has, for
// each element, an offset, a scale, and three pairs of an input and an axis (-1 where unused).
std::optional<Shape> SizesRead(const Node& node, Inputs in);

}  // namespace ingot
