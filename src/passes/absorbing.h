#pragma once

// What the rules share that make a product or a convolution take in the node after it.

#include "passes/rewriter.h"

namespace ingot {

// The node of that type that makes `id`, if `id` has no more than that many readers and the node
// has no input from `first_unused` on.
const Node* Absorber(const Rewriter& graph, ValueId id, std::string_view type, size_t first_unused,
                     int readers = 1);

// Each emits a changed copy of the node.
ValueId WithInput(Rewriter& graph, const Node& node, size_t index, ValueId value);
ValueId WithActivation(Rewriter& graph, const Node& node, const std::string& name);

// Joins an activation to the node that `find` gives for its input, if that has none yet.
Rule ActivationFusion(std::string name, const Node* (*find)(const Rewriter&, ValueId));

}  // namespace ingot
