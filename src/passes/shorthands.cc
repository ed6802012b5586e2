#include "passes/shorthands.h"

namespace ingot {

ValueId Plus(Emitter& graph, ValueId a, ValueId b) {
  return a == kNoValue ? b : b == kNoValue ? a : graph.Emit("Add", {a, b});
}

ValueId Like(Emitter& graph, float number, ValueId x) {
  return graph.Emit("CastLike", {graph.Float(number), x});
}

ValueId CastTo(Emitter& graph, ValueId x, DType dtype) {
  return graph.Emit("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}});
}

ValueId SizeOf(Emitter& graph, ValueId x, int64_t axis) {
  return graph.Emit("Gather", {graph.Emit("Shape", {x}), graph.Int(axis)});
}

ValueId UpTo(Emitter& graph, ValueId count) {
  return graph.Emit("Range", {graph.Int(0), count, graph.Int(1)});
}

ValueId Transposed(Emitter& graph, ValueId x, std::vector<int64_t> order) {
  return graph.Emit("Transpose", {x}, {{"perm", std::move(order)}});
}

ValueId Unsqueezed(Emitter& graph, ValueId x, const std::vector<int64_t>& axes) {
  return graph.Emit("Unsqueeze", {x, graph.Ints(axes)});
}

ValueId Sliced(Emitter& graph, ValueId x, int64_t axis, int64_t first, int64_t end, int64_t step) {
  std::vector inputs{x, graph.Ints({first}), graph.Ints({end}), graph.Ints({axis})};
  if (step != 1) inputs.push_back(graph.Ints({step}));
  return graph.Emit("Slice", inputs);
}

ValueId SplitHeads(Emitter& graph, ValueId x, int64_t heads, int64_t size) {
  return Transposed(graph, graph.Emit("Reshape", {x, graph.Ints({0, 0, heads, size})}),
                    {0, 2, 1, 3});
}

ValueId JoinHeads(Emitter& graph, ValueId x, const Dim& width, std::vector<int64_t> order) {
  return graph.Emit("Reshape", {Transposed(graph, x, std::move(order)),
                                graph.Ints({0, 0, width.is_concrete() ? width.value() : -1})});
}

}  // namespace ingot
