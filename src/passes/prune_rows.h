#pragma once

#include "graph/graph.h"

namespace ingot {

// Where all that is read of a [batch, length, columns] value is its first or its last row, as in
// the last layer of a classifier, computes only that row. The graph must be rewritten before, for
// its shapes, and after, since they change.
void PruneRows(Graph& graph);

}  // namespace ingot
