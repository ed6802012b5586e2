#pragma once

#include <vector>

#include "base/threads.h"
#include "graph/graph.h"
#include "ingot/compute.h"

namespace ingot {

// Packs the weights of every ingot.Experts node, letting go of each node's source weights before it
// takes the next. Returns the values that are router logits.
std::vector<ValueId> PackExperts(Threads& threads, Graph& graph, Compute compute);

}  // namespace ingot
