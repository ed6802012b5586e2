// Integer products with constant weights, and what they can do on the way out.

#include "ops/integer_products.h"
#include "ops/shapes.h"
#include "passes/absorbing.h"
#include "passes/rules.h"

namespace ingot {
namespace {

const Node* Scaled(const Rewriter& graph, ValueId id) {
  const Node* product = Absorber(graph, id, "ingot.IntegerLinear", kIntegerResidual);
  return product != nullptr && product->input(kIntegerScale) != kNoValue ? product : nullptr;
}

Replacement Pack(Rewriter& graph, const Node& node) {
  const Value& weights = graph[node.Needed(1)];
  if (!graph[node.outputs[0]].known() || !weights.is_constant() || weights.rank() != 2) return {};
  return {graph.Emit("ingot.IntegerLinear",
                     {node.input(0), graph.Constant(PackedIntegers(weights.constant)),
                      node.input(2), node.input(3)},
                     {{"channels", weights.shape[0].value()},
                      {"columns", weights.shape[1].value()},
                      {"signed", weights.dtype == DType::kInt8 ? 1 : 0}})};
}

Replacement FuseScale(Rewriter& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.inputs.size() == 2; ++side) {
    const ValueId sums = node.inputs[side];
    const Node* cast = graph.Producer(sums, "Cast");
    const Node* product =
        cast != nullptr ? Absorber(graph, cast->input(0), "ingot.IntegerLinear", kIntegerScale)
                        : nullptr;
    const Value& scale = graph[node.inputs[1 - side]];
    if (product == nullptr || graph.Readers(sums) > 1 || scale.dtype != DType::kFloat32 ||
        !graph.Alike(sums, node.outputs[0]))
      continue;
    if (Count(scale.shape) == 1 ||
        (Count(scale.shape) == scale.shape.back() && scale.shape.back().is_concrete()))
      return {WithInput(graph, *product, kIntegerScale, node.inputs[1 - side])};
  }
  return {};
}

Replacement FuseAddend(Rewriter& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.inputs.size() == 2; ++side) {
    const ValueId other = node.inputs[1 - side];
    const Node* product = Scaled(graph, node.inputs[side]);
    if (product == nullptr) continue;
    if (product->input(kIntegerBias) == kNoValue && !product->attributes.contains("activation") &&
        IsRowOf(graph[other], graph[node.inputs[side]]))
      return {WithInput(graph, *product, kIntegerBias, other)};
    if (graph.Alike(node.inputs[side], other))
      return {WithInput(graph, *product, kIntegerResidual, other)};
  }
  return {};
}

}  // namespace

Rules IntegerFusions() {
  return {{"integer-linear", {"MatMulInteger"}, Pack},
          {"integer-scale", {"Mul"}, FuseScale},
          {"integer-addend", {"Add"}, FuseAddend},
          ActivationFusion("integer-activation", Scaled)};
}

}  // namespace ingot
