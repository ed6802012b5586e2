#pragma once

#include "graph/graph.h"

namespace ingot {

// Makes a graph compute in float32 wherever it was written in float16, which CPUs have little
// arithmetic for. Inputs and outputs keep their declared types, and tables and experts stay at
// their stored size.
void WidenHalves(Graph& graph);

}  // namespace ingot
