// 16-bit floats are stored, but computed in float32: each operator is put between casts, and the
// casts between two such operators cancel.

#include <algorithm>

#include "graph/tensors.h"
#include "ops/operator.h"
#include "passes/rules.h"

namespace ingot {
namespace {

// Marks a cast that the model does not have, so that its rounding need not happen.
constexpr const char* kImplied = "ingot.implied";

// Experts are widened one at a time, as they are packed.
size_t InputsToWiden(const Node& node) {
  const bool has_experts = node.type == "com.microsoft.MoE" || node.type == "com.microsoft.QMoE" ||
                           node.type == "ingot.Experts";
  return std::min(has_experts ? 2 : SIZE_MAX, node.inputs.size());
}

Replacement Widen(Rewriter& graph, const Node& node) {
  const auto dtype_of = [&](ValueId id) {
    return id == kNoValue ? DType::kUnknown : graph[id].dtype;
  };
  const auto inputs = std::span(node.inputs).first(InputsToWiden(node));
  if (std::ranges::none_of(inputs, IsHalf, dtype_of)) return {};
  // Which inputs are floats, and of what type the result is, only a run will tell. It widens them.
  if (std::ranges::any_of(inputs, [&](ValueId id) { return id != kNoValue && !graph[id].known(); }))
    return {};
  const OperatorKind* kind = FindOperator(node.type);
  if (kind != nullptr && kind->traits.takes_halves) return {};
  // Copies need no widening, but in the midst of float32 they would keep its casts apart.
  const auto is_narrowed = [&](ValueId id) {
    const Node* cast = graph.Producer(id, "Cast");
    return cast != nullptr && cast->attributes.contains(kImplied);
  };
  if (kind != nullptr && kind->traits.copies != 0 && !graph.WasRefused(node) &&
      (!graph[node.outputs[0]].known() || std::ranges::none_of(inputs, is_narrowed))) {
    return {};
  }

  const DType type = dtype_of(*std::ranges::find_if(inputs, IsFloating, dtype_of));
  Node wide = node;
  for (ValueId& id : std::span(wide.inputs).first(inputs.size())) {
    if (IsHalf(dtype_of(id))) id = CastTo(graph, id, DType::kFloat32);
  }
  Replacement results = graph.Add(std::move(wide));
  for (size_t i = 0; i < results.size() && IsHalf(type); ++i) {
    const bool is_statistic = i > 0 && node.type == "LayerNormalization";
    if (results[i] == kNoValue || is_statistic) continue;
    if (graph[results[i]].known() ? graph[results[i]].dtype == DType::kFloat32 : i == 0)
      results[i] =
          graph.Emit("Cast", {results[i]}, {{"to", static_cast<int64_t>(type)}, {kImplied, 1}});
  }
  return results;
}

Replacement SkipNarrowing(Rewriter& graph, const Node& node) {
  const Node* cast = graph.Producer(node.input(0), "Cast");
  if (cast == nullptr || node.Int("to") != static_cast<int64_t>(DType::kFloat32)) return {};
  if (!cast->attributes.contains(kImplied) && graph[cast->input(0)].dtype != DType::kBool)
    return {};
  return {graph.Emit("Cast", cast->inputs, node.attributes)};
}

}  // namespace

Rules HalfRules() {
  return {{"widened", {}, Widen, /*repairs=*/true}, {"skipped-narrowing", {"Cast"}, SkipNarrowing}};
}

}  // namespace ingot
