#pragma once

#include <span>
#include <vector>

#include "passes/rewriter.h"

namespace ingot {

// The reshapes and transposes that lead to `value`, from the last back to the first.
std::vector<const Node*> LayoutChain(const Rewriter& graph, ValueId value);

// Whether a chain leaves the elements in the order that this one transpose of its input would.
bool ReordersAs(const Rewriter& graph, std::span<const Node* const> chain, const Sizes& order);

}  // namespace ingot
