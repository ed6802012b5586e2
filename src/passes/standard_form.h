#pragma once

#include "base/threads.h"
#include "graph/graph.h"

namespace ingot {

// LayerNormalization, which is written as it is, came with this opset.
inline constexpr int kOldestWrittenOpset = 17;

// Makes a graph that was built in the newest opset, with ingot's own operators, one of standard
// fp32 nodes at `opset`. Constants are folded, and each node is named after the module that it
// came from. The passes fuse the result again.
void ToStandardForm(Threads& threads, Graph& graph, int opset);

// Writes the standard nodes that rules have emitted, which are of the newest opset, at `opset`.
void BringBackToOpset(Graph& graph, int opset);

}  // namespace ingot
