#pragma once

#include "base/container.h"
#include "graph/graph.h"

namespace ingot {

// Adds the section "graph", and one for each tensor. Of the values' shapes, only the inputs' are
// kept: a run works the others out.
void SaveGraph(const Graph& graph, Container& container);

// The constants stay where the container has them.
Graph LoadGraph(const Container& container);

}  // namespace ingot
