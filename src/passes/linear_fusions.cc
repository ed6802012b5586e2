// Products with constant weights, and what their tiles can do on the way out.

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/attention.h"
#include "ops/products.h"
#include "passes/absorbing.h"
#include "passes/rules.h"

namespace ingot {
namespace {

const Node* Absorbable(const Rewriter& graph, ValueId id, LinearInput first_unused) {
  return Absorber(graph, id, "ingot.Linear", first_unused);
}

// The same, with no activation either.
const Node* Affine(const Rewriter& graph, ValueId id) {
  const Node* linear = Absorbable(graph, id, kLinearFactor);
  return linear != nullptr && !linear->attributes.contains("activation") ? linear : nullptr;
}

Replacement FromMatMul(Rewriter& graph, const Node& node) {
  if (node.input(1) == kNoValue) return {};
  const Value& weights = graph[node.input(1)];
  if (!weights.is_constant() || weights.rank() != 2 || weights.dtype != DType::kFloat32) return {};
  return {graph.Emit("ingot.Linear", {node.input(0), graph.Emit("Transpose", {node.input(1)})})};
}

Replacement FuseBias(Rewriter& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.inputs.size() == 2; ++side) {
    const Node* linear = Affine(graph, node.inputs[side]);
    if (linear == nullptr || !IsRowOf(graph[node.inputs[1 - side]], graph[node.inputs[side]]))
      continue;
    ValueId bias = graph.Emit("Reshape", {node.inputs[1 - side], graph.Ints({-1})});
    if (linear->input(kLinearBias) != kNoValue) {
      bias = graph.Emit("Add", {bias, linear->input(kLinearBias)});
    }
    return {WithInput(graph, *linear, kLinearBias, bias)};
  }
  return {};
}

Replacement FuseFactorOrResidual(Rewriter& graph, const Node& node) {
  const LinearInput role = node.type == "Mul" ? kLinearFactor : kLinearResidual;
  for (size_t side = 0; side < 2 && node.inputs.size() == 2; ++side) {
    const Node* linear = Absorbable(graph, node.inputs[side], role);
    const ValueId other = node.inputs[1 - side];
    if (linear != nullptr && graph.Alike(node.inputs[side], other) && !graph[other].is_constant()) {
      return {WithInput(graph, *linear, role, other)};
    }
  }
  return {};
}

// Gemm takes matrices, so exports flatten the leading axes before it and restore them after.
Replacement DropFlattening(Rewriter& graph, const Node& node) {
  const Node* linear = Absorbable(graph, node.input(0), kLinearFactor);
  const Node* flatten = linear != nullptr ? graph.Producer(linear->input(0)) : nullptr;
  if (flatten == nullptr || (flatten->type != "Reshape" && flatten->type != "Flatten")) return {};
  Shape shape = graph[flatten->input(0)].shape;
  if (shape.empty() || shape.back() != graph[linear->input(0)].shape.back()) return {};
  shape.back() = graph[node.input(0)].shape.back();
  if (shape != graph[node.outputs[0]].shape) return {};
  return {WithInput(graph, *linear, kLinearRows, flatten->input(0))};
}

// A product whose columns are cut apart becomes one product per part, each of which can then take
// its own activation or gate.
Replacement SplitColumns(Rewriter& graph, const Node& node) {
  const std::optional<Cut> cut = CutOf(graph, node);
  if (!cut) return {};
  const ValueId whole = node.inputs[0];
  const Node* reshape = graph.Producer(whole, "Reshape");
  const ValueId product = reshape != nullptr ? reshape->inputs[0] : whole;
  const Node* linear = graph.Producer(product, "ingot.Linear");
  if (linear == nullptr || !graph[linear->inputs[kLinearWeights]].is_constant() ||
      linear->input(kLinearFactor) != kNoValue || linear->input(kLinearResidual) != kNoValue ||
      (reshape != nullptr && graph.Readers(product) > 1)) {
    return {};
  }
  const std::span<const Dim> dims = graph[whole].shape;
  const Dim unit = Count(dims.subspan(cut->axis + 1));
  if (unit * dims[cut->axis] != graph[product].shape.back() ||
      !ProvablyAtMost(cut->size * graph.Readers(whole), dims[cut->axis]) ||
      !graph.SizesNode(graph[node.outputs[0]].shape)) {
    return {};
  }
  std::vector<ValueId> inputs = linear->inputs;
  for (const size_t i : {kLinearWeights, kLinearBias}) {
    if (linear->input(i) == kNoValue) continue;
    inputs[i] =
        graph.Emit("Slice", {inputs[i], graph.Ints({cut->first * unit.value()}),
                             graph.Ints({(cut->first + cut->size.value()) * unit.value()})});
  }
  return {graph.Reshaped(graph.Emit(linear->type, inputs, linear->attributes),
                         graph[node.outputs[0]].shape)};
}

// One product gives queries, keys and values, so their common input is rounded once.
Replacement JoinProjections(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return {};
  std::array<const Node*, 3> rotaries{};
  std::array<const Node*, 3> parts{};
  for (size_t i = 0; i < 3; ++i) {
    rotaries[i] = graph.Producer(node.inputs[i], "ingot.Rotary");
    if (rotaries[i] != nullptr && (graph.Readers(node.inputs[i]) > 1 || rotaries[i]->Ints("span")))
      return {};
    parts[i] = Affine(graph, rotaries[i] != nullptr ? rotaries[i]->inputs[0] : node.inputs[i]);
    if (parts[i] == nullptr || parts[i]->input(kLinearRows) != parts[0]->input(kLinearRows) ||
        !graph[parts[i]->input(kLinearWeights)].is_constant()) {
      return {};
    }
  }
  std::vector<ValueId> weights;
  std::vector<ValueId> biases;
  std::vector<int64_t> edges{0};
  for (const Node* part : parts) {
    const int64_t columns = graph[part->outputs[0]].shape.back().value();
    const ValueId bias = part->input(kLinearBias);
    weights.push_back(part->input(kLinearWeights));
    biases.push_back(bias != kNoValue ? bias
                                      : graph.Emit("ConstantOfShape", {graph.Ints({columns})}));
    edges.push_back(edges.back() + columns);
  }
  const ValueId joined = graph.Emit(
      "ingot.Linear", {parts[0]->input(kLinearRows), graph.Emit("Concat", weights, {{"axis", 0}}),
                       graph.Emit("Concat", biases, {{"axis", 0}})});
  AttentionSettings settings = AttentionSettings::From(node);
  std::vector<ValueId> inputs = node.inputs;
  for (size_t i = 0; i < 3; ++i) {
    if (rotaries[i] == nullptr) {
      inputs[i] = joined;
      settings.first_columns[i] += edges[i];
      continue;
    }
    Node rotary = *rotaries[i];
    rotary.attributes["span"] = std::vector{edges[i], edges[i + 1]};
    inputs[i] =
        graph.Emit(rotary.type, {joined, rotary.inputs[1], rotary.inputs[2]}, rotary.attributes);
  }
  return {graph.Emit(node.type, inputs, settings.ToAttributes())};
}

// The layer scale of ConvNeXt and DINOv2 stands between a product and its residual.
Replacement FoldLinearScale(Rewriter& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.inputs.size() == 2; ++side) {
    const ValueId product = node.inputs[side];
    const Value& scale = graph[node.inputs[1 - side]];
    const Node* linear = Affine(graph, product);
    if (linear == nullptr || !graph[linear->inputs[kLinearWeights]].is_constant() ||
        !scale.is_constant() || (scale.rank() > 0 && !IsRowOf(scale, graph[product])) ||
        !std::isfinite(scale.bounds.high - scale.bounds.low)) {
      continue;
    }
    std::vector<ValueId> inputs = linear->inputs;
    for (const size_t i : {kLinearWeights, kLinearBias}) {
      if (linear->input(i) == kNoValue) continue;
      const ValueId shape = i == kLinearWeights ? graph.Ints({-1, 1}) : graph.Ints({-1});
      inputs[i] =
          graph.Emit("Mul", {inputs[i], graph.Emit("Reshape", {node.inputs[1 - side], shape})});
    }
    return {graph.Emit(linear->type, inputs)};
  }
  return {};
}

}  // namespace

Rules LinearFusions() {
  return {{"linear", {"MatMul"}, FromMatMul},
          {"linear-bias", {"Add"}, FuseBias},
          ActivationFusion("linear-activation", Affine),
          {"linear-residual", {"Add", "Mul"}, FuseFactorOrResidual},
          {"linear-flattening", {"Reshape"}, DropFlattening},
          {"split-columns", {"Slice", "Gather"}, SplitColumns},
          {"joined-projections", {"ingot.Attention"}, JoinProjections}};
}

Rules LinearScalings() { return {{"linear-scale", {"Mul"}, FoldLinearScale}}; }

}  // namespace ingot
