#pragma once

// What the rewriter does for nodes with subgraphs.

#include "passes/rewriter.h"

namespace ingot {

// The branch that an If is sure to take, or null.
const Graph* DecidedBranch(const Graph& graph, const Node& node);

// Tells each subgraph of the node what is known of its inputs, moves the constants that it
// captures into it, and rewrites it.
void FitSubgraphs(Rewriting& rewriting, const Graph& graph, Node& node);

}  // namespace ingot
