// Small groups of standard nodes that rules and definitions emit.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace ingot {

// The sum of two terms, either of which may be left out.
ValueId Plus(Emitter& graph, ValueId a, ValueId b);
// A scalar with the element type of `x`.
ValueId Like(Emitter& graph, float number, ValueId x);
ValueId CastTo(Emitter& graph, ValueId x, DType dtype);
// The size of one axis, as a scalar.
ValueId SizeOf(Emitter& graph, ValueId x, int64_t axis);
// The numbers from 0 up to a scalar.
ValueId UpTo(Emitter& graph, ValueId count);

ValueId Transposed(Emitter& graph, ValueId x, std::vector<int64_t> order);
ValueId Unsqueezed(Emitter& graph, ValueId x, const std::vector<int64_t>& axes);
ValueId Sliced(Emitter& graph, ValueId x, int64_t axis, int64_t first, int64_t end,
               int64_t step = 1);

// Exports keep heads apart, as [batch, heads, length, size]; ingot's operators keep them side by
// side, as [batch, length, heads * size]. A fusion wraps its operator in these conversions, which
// is right wherever it stands, and the layout rules then cancel them against the export's own.
ValueId SplitHeads(Emitter& graph, ValueId x, int64_t heads, int64_t size);
// `order` gives the axes of x that are batch, length, heads and size.
ValueId JoinHeads(Emitter& graph, ValueId x, const Dim& width,
                  std::vector<int64_t> order = {0, 2, 1, 3});

}  // namespace ingot
