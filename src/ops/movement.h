#pragma once

#include "graph/dim.h"
#include "graph/node.h"

namespace ingot {

// The permutation of a Transpose node, checked, with its default filled in.
Sizes Permutation(const std::optional<std::vector<int64_t>>& given, size_t rank);

}  // namespace ingot
