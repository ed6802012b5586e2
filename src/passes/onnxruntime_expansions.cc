// ONNX Runtime's own operators, which optimised and quantised files hold, in terms of others.

#include <cmath>

#include "passes/rules.h"

namespace ingot {
namespace {

Replacement SimplifiedNorm(Rewriter& graph, const Node& node) {
  return {graph.Emit("RMSNormalization", node.inputs, node.attributes)};
}

// The norm of input + skip + bias. The fourth output is that sum.
Replacement SkipNorm(Rewriter& graph, const Node& node) {
  const bool centred = node.type == "com.microsoft.SkipLayerNormalization";
  const ValueId bias = node.input(centred ? 4 : 3);
  const ValueId x = bias == kNoValue ? node.Needed(0) : graph.Emit("Add", {node.Needed(0), bias});
  const ValueId sum = graph.Emit("Add", {x, node.Needed(1)});
  const ValueId norm = graph.Emit(centred ? "LayerNormalization" : "RMSNormalization",
                                  {sum, node.Needed(2), centred ? node.input(3) : kNoValue},
                                  {{"epsilon", node.Float("epsilon", 1e-12f)}});
  return {norm, kNoValue, kNoValue, sum};
}

Attributes BlocksOf(const Node& node) {
  return {{"bits", node.Int("bits", 4)}, {"block_size", node.Int("block_size", 128)}};
}

Replacement MatMulNBits(Rewriter& graph, const Node& node) {
  if (node.input(4) != kNoValue) return {};  // Channels in another order.
  const ValueId rows = graph.Emit("Reshape", {node.Needed(1), graph.Ints({node.Int("N"), -1})});
  const ValueId padded =
      graph.Emit("ingot.Dequantize", {rows, node.Needed(2), node.input(3)}, BlocksOf(node));
  const ValueId weights =
      graph.Emit("Slice", {padded, graph.Ints({0}), graph.Ints({node.Int("K")}), graph.Ints({1})});
  return {graph.Emit("ingot.Linear", {node.Needed(0), weights, node.input(5)})};
}

// Of a table's rows. The table stays quantised.
Replacement GatherBlockQuantized(Rewriter& graph, const Node& node) {
  const int64_t axis = node.Int("quantize_axis", 1);
  if (graph[node.Needed(0)].rank() != 2 || node.Int("gather_axis", 0) != 0 ||
      (axis != 1 && axis != -1)) {
    return {};
  }
  const auto picked = [&](size_t input) {
    return node.input(input) == kNoValue
               ? kNoValue
               : graph.Emit("Gather", {node.input(input), node.Needed(1)});
  };
  return {graph.Emit("ingot.Dequantize", {picked(0), picked(2), picked(3)}, BlocksOf(node))};
}

// With both halves of SwiGLU in the first product, and without zero points.
Replacement Experts(Rewriter& graph, const Node& node) {
  const bool quantised = node.type == "com.microsoft.QMoE";
  const int64_t fusion = node.Int("swiglu_fusion", 0);
  if (node.Text("activation_type", "relu") != "swiglu" || fusion == 0 ||
      node.Int("use_sparse_mixer", 0) != 0 || node.inputs.size() > (quantised ? 8 : 6)) {
    return {};
  }
  Attributes attributes{{"chosen", node.Int("k", 1)},
                        {"renormalise", node.Int("normalize_routing_weights", 0)},
                        {"alpha", node.Float("activation_alpha", 1)},
                        {"beta", node.Float("activation_beta", 0)},
                        {"limit", node.Float("swiglu_limit", INFINITY)},
                        {"interleaved", fusion == 1 ? 1 : 0}};
  if (quantised) attributes["bits"] = node.Int("expert_weight_bits", 4);
  std::vector<ValueId> inputs;
  for (const size_t i : quantised ? std::vector<size_t>{0, 1, 2, 5, 4, 7, 3, 6}
                                  : std::vector<size_t>{0, 1, 2, 4, 3, 5}) {
    inputs.push_back(node.input(i));
  }
  return {graph.Emit("ingot.Experts", inputs, attributes)};
}

}  // namespace

Rules OnnxRuntimeExpansions() {
  return {
      {"simplified-norm", {"SimplifiedLayerNormalization"}, SimplifiedNorm},
      {"skip-norm",
       {"com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"},
       SkipNorm},
      {"quantised-product", {"com.microsoft.MatMulNBits"}, MatMulNBits},
      {"quantised-gather", {"com.microsoft.GatherBlockQuantized"}, GatherBlockQuantized},
      {"experts", {"com.microsoft.MoE", "com.microsoft.QMoE"}, Experts}};
}

}  // namespace ingot
