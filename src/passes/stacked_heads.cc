// Some models multiply heads as one stack of [batch * heads, rows, columns]. This gives such an
// attention its four axes back, so that the attention rule need know only that form.

#include "ops/operator.h"
#include "passes/rules.h"

namespace ingot {
namespace {

// The input of a Reshape that only splits or joins the axes before the last two; else `id` itself.
ValueId BeforeRestacking(const Rewriter& graph, ValueId id) {
  const Node* reshape = graph.Producer(id, "Reshape");
  if (reshape == nullptr) return id;
  const Shape& before = graph[reshape->inputs[0]].shape;
  const Shape& after = graph[id].shape;
  const bool restacks = before.size() + after.size() == 7 &&
                        std::min(before.size(), after.size()) == 3 &&
                        std::equal(before.end() - 2, before.end(), after.end() - 2);
  return restacks ? reshape->inputs[0] : id;
}

struct Unstacking {
  // The same elements as [batch, heads, rows, columns], made again from at most `depth` nodes.
  ValueId Of(ValueId id, int depth) const {
    const Shape& shape = graph[id].shape;
    const Shape wanted{batch, heads, shape[shape.size() - 2], shape.back()};
    const Node* node = graph.Producer(id);
    if (depth == 0 || node == nullptr || (shape.size() == 4 && shape != wanted))
      return graph.Reshaped(id, wanted);
    if (const ValueId source = BeforeRestacking(graph, id); source != id)
      return Of(source, depth - 1);

    const bool is_product = node->type == "MatMul" && graph[node->inputs[0]].rank() == 3 &&
                            graph[node->inputs[1]].rank() == 3;
    const bool is_softmax = node->type == "Softmax" && WorksOnLastAxis(graph, *node);
    if (!is_product && !is_softmax && !FindOperator(node->type)->traits.elementwise)
      return graph.Reshaped(id, wanted);
    std::vector<ValueId> inputs = node->inputs;
    for (ValueId& input : inputs) {
      const Shape& own = graph[input].shape;
      if (own.size() == shape.size() && std::equal(own.begin(), own.end() - 2, shape.begin())) {
        input = Of(input, is_product ? std::min(depth - 1, 1) : depth - 1);
      } else if (shape.size() == 3 && own.size() == 3 && own[0] != 1) {
        return graph.Reshaped(id, wanted);
      }
      if (input == kNoValue) return kNoValue;
    }
    return graph.Emit(node->type, inputs, is_softmax ? Attributes() : node->attributes);
  }

  Rewriter& graph;
  Dim batch;
  Dim heads;
};

Replacement UnstackHeads(Rewriter& graph, const Node& node) {
  constexpr int kDeepest = 8;
  const Shape& result = graph[node.outputs[0]].shape;
  if (result.size() != 3 || !graph.SizesNode(result)) return {};
  for (const ValueId input : node.inputs) {
    if (graph[input].rank() != 3 || graph[input].shape[0] != result[0]) return {};
  }
  const ValueId weights = BeforeRestacking(graph, node.inputs[0]);
  const Node* softmax = graph.Producer(weights, "Softmax");
  if (softmax == nullptr || !WorksOnLastAxis(graph, *softmax)) return {};

  const Dim stack = result[0];
  const Dim heads = graph[weights].rank() == 4 ? graph[weights].shape[1]
                    : stack.is_concrete()      ? stack
                                               : stack.scale();
  const std::optional<Dim> batch = Dim::Quotient(stack, heads);
  if (!batch) return {};
  const Unstacking unstacking{graph, *batch, heads};
  const std::vector operands{unstacking.Of(weights, kDeepest), unstacking.Of(node.inputs[1], 0)};
  if (operands[0] == kNoValue || operands[1] == kNoValue) return {};
  return {graph.Reshaped(graph.Emit("MatMul", operands), result)};
}

}  // namespace

Rules StackedHeadRules() { return {{"stacked-heads", {"MatMul"}, UnstackHeads}}; }

}  // namespace ingot
