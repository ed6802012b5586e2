#pragma once

// Exports keep heads apart, as [batch, heads, length, size]; ingot's operators keep them side by
// side, as [batch, length, heads * size]. A fusion wraps its operator in these conversions, which
// is right wherever it stands, and the layout rules then cancel them against the export's own.

#include "passes/rewriter.h"

namespace ingot {

// `order` gives the axes of x that are batch, length, heads and size.
inline ValueId JoinHeads(Rewriter& graph, ValueId x, std::vector<int64_t> order = {0, 2, 1, 3}) {
  const Shape& shape = graph[x].shape;
  const Dim width = shape.size() == 4 ? shape[order[2]] * shape[order[3]] : Dim::Unknown();
  const ValueId by_token = graph.Emit("Transpose", {x}, {{"perm", std::move(order)}});
  return graph.Emit("Reshape",
                    {by_token, graph.Ints({0, 0, width.is_concrete() ? width.value() : -1})});
}

inline ValueId SplitHeads(Rewriter& graph, ValueId x, int64_t heads, int64_t size) {
  const ValueId by_token = graph.Emit("Reshape", {x, graph.Ints({0, 0, heads, size})});
  return graph.Emit("Transpose", {by_token}, {{"perm", std::vector<int64_t>{0, 2, 1, 3}}});
}

}  // namespace ingot
