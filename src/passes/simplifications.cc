// Rules that remove what the known facts make pointless.

#include <algorithm>

#include "ops/shapes.h"
#include "passes/rules.h"

namespace ingot {
namespace {

// All arithmetic on sizes becomes one node, which keeps no other tensor alive for its shape.
Replacement ReadSizesDirectly(Rewriter& graph, const Node& node) {
  const Value& result = graph[node.outputs[0]];
  if (result.symbolic == nullptr || result.dtype != DType::kInt64 || result.rank() > 1) return {};
  std::optional<Node> direct = graph.SizesNode(*result.symbolic);
  if (!direct || (node.type == direct->type && node.inputs == direct->inputs)) return {};
  if (result.rank() == 0) direct->attributes["scalar"] = 1;
  return {graph.Emit(direct->type, direct->inputs, direct->attributes)};
}

// With an unchanged type and shape, these change nothing.
Replacement DropCopy(Rewriter& graph, const Node& node) {
  const bool may_reverse =
      node.type == "Slice" && node.input(4) != kNoValue && !(graph[node.input(4)].bounds.low > 0);
  if (node.type == "Identity" || (graph.Alike(node.outputs[0], node.input(0)) && !may_reverse)) {
    return {node.input(0)};
  }
  return {};
}

// x + 0, x * 1 and their kin, where the 0 or the 1 may be a whole tensor.
Replacement DropNeutral(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known() || node.inputs.size() != 2) return {};
  const double neutral = node.type == "Add" || node.type == "Sub" || node.type == "Or" ? 0 : 1;
  const size_t sides = node.type == "Sub" || node.type == "Div" ? 1 : 2;
  for (size_t side = 0; side < sides; ++side) {
    if (graph[node.inputs[1 - side]].bounds.IsFilledWith(neutral) &&
        graph.Alike(node.outputs[0], node.inputs[side])) {
      return {node.inputs[side]};
    }
  }
  return {};
}

Replacement DecideWhere(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return {};
  const Bounds& condition = graph[node.inputs[0]].bounds;
  const ValueId chosen = node.inputs[condition.low != 0 ? 1 : 2];
  if (condition.low != condition.high || !graph.Alike(node.outputs[0], chosen)) return {};
  return {chosen};
}

// So that other rules need to know only one way to cut a tensor.
Replacement SplitToSlices(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return {};
  const size_t axis = Axis(node.Int("axis", 0), graph[node.inputs[0]].rank());
  const auto is_fixed = [&](ValueId part) { return graph[part].shape[axis].is_concrete(); };
  if (!std::ranges::all_of(node.outputs, is_fixed)) return {};
  Replacement parts;
  int64_t first = 0;
  for (const ValueId part : node.outputs) {
    const int64_t end = first + graph[part].shape[axis].value();
    parts.push_back(
        Sliced(graph, node.inputs[0], static_cast<int64_t>(axis), std::exchange(first, end), end));
  }
  return parts;
}

// PyTorch writes unbind and some splits as a sequence that is taken apart at once.
Replacement TakeItemDirectly(Rewriter& graph, const Node& node) {
  const ValueId position = node.Needed(1);
  if (const Node* made = graph.Producer(node.input(0), "SequenceConstruct")) {
    const std::optional<double> index = graph[position].Number();
    if (!index || !(*index >= 0 && *index < static_cast<double>(made->inputs.size()))) return {};
    return {made->inputs[static_cast<size_t>(*index)]};
  }
  const Node* split = graph.Producer(node.input(0), "SplitToSequence");
  if (split == nullptr || split->input(1) != kNoValue || graph[position].rank() != 0 ||
      !graph[position].known())
    return {};
  const ValueId index =
      split->Int("keepdims", 1) == 0 ? position : Unsqueezed(graph, position, {0});
  return {graph.Emit("Gather", {split->input(0), index}, {{"axis", split->Int("axis", 0)}})};
}

}  // namespace

Rules Simplifications() {
  return {{"sizes", {}, ReadSizesDirectly},
          {"copy", {"Identity", "Cast", "Expand", "Tile", "Slice", "Concat"}, DropCopy},
          {"neutral", {"Add", "Sub", "Mul", "Div", "And", "Or"}, DropNeutral},
          {"decided-where", {"Where"}, DecideWhere},
          {"sequence-item", {"SequenceAt"}, TakeItemDirectly},
          {"split", {"Split"}, SplitToSlices}};
}

}  // namespace ingot
