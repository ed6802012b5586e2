// ONNX Runtime's own operators, which optimised and quantised files hold, in terms of others.

#include <cmath>
#include <numeric>

#include "ops/operator.h"
#include "passes/onnxruntime_rule.h"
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

// Inputs: token ids, segment ids, the tables of words, positions and segments, the norm's scale and
// bias, a mask, position ids. Outputs: the norm, the number of unmasked tokens, the sum.
Replacement EmbedAndNorm(Rewriter& graph, const Node& node) {
  const ValueId ids = node.Needed(0);
  const ValueId positions =
      node.input(8) != kNoValue ? node.input(8) : UpTo(graph, SizeOf(graph, ids, 1));
  ValueId sum = graph.Emit("Add", {graph.Emit("Gather", {node.Needed(2), ids}),
                                   graph.Emit("Gather", {node.Needed(3), positions})});
  if (node.input(1) != kNoValue)
    sum = graph.Emit("Add", {sum, graph.Emit("Gather", {node.Needed(4), node.input(1)})});
  const ValueId mask = node.input(7) != kNoValue ? node.input(7) : graph.Emit("Sub", {ids, ids});
  return {graph.Emit("LayerNormalization", {sum, node.Needed(5), node.Needed(6)},
                     {{"epsilon", node.Float("epsilon", 1e-12f)}}),
          graph.Emit("ReduceSum", {mask, graph.Ints({1})}, {{"keepdims", 0}}), sum};
}

// Gelu, BiasGelu and FastGelu, the last of which is the tanh form.
Replacement Gelu(Rewriter& graph, const Node& node) {
  const ValueId x = node.input(1) == kNoValue ? node.Needed(0) : graph.Emit("Add", node.inputs);
  return {graph.Emit("Gelu", {x},
                     {{"approximate", node.type.ends_with("FastGelu") ? "tanh" : "none"}})};
}

Replacement QuickGelu(Rewriter& graph, const Node& node) {
  return {graph.Emit("Swish", node.inputs, {{"alpha", node.Float("alpha", 1.702f)}})};
}

// With the attribute "activation" and its parameters, if there is one.
ValueId Activated(Rewriter& graph, const Node& node, ValueId x) {
  const std::string type = node.Text("activation", "Identity");
  const auto listed = node.Get<std::vector<float>>("activation_params", std::vector<float>());
  Attributes attributes;
  for (const char* name : {"alpha", "beta", "gamma"}) {
    if (const auto* number = node.Find<float>(std::string("activation_") + name))
      attributes[name] = *number;
  }
  const std::array names = type == "Clip" ? std::array{"min", "max"} : std::array{"alpha", "beta"};
  for (size_t i = 0; i < std::min(listed.size(), names.size()); ++i)
    attributes[names[i]] = listed[i];
  const OperatorKind* kind = FindOperator(type);
  if (type.starts_with("ingot.") ||
      !(type == "Clip" || type == "HardSigmoid" || type == "Identity" ||
        (kind != nullptr && kind->traits.elementwise)))
    Node::RefuseAttribute("activation", "is not known");
  return graph.Emit(type, {x}, attributes);
}

Replacement FusedProduct(Rewriter& graph, const Node& node) {
  Attributes attributes = node.attributes;
  std::erase_if(attributes,
                [](const auto& entry) { return entry.first.starts_with("activation"); });
  ValueId x = graph.Emit(node.type.ends_with("Conv") ? "Conv" : "Gemm",
                         {node.Needed(0), node.Needed(1), node.input(2)}, attributes);
  if (node.input(3) != kNoValue) x = graph.Emit("Add", {x, node.input(3)});
  return {Activated(graph, node, x)};
}

Replacement FusedMatMul(Rewriter& graph, const Node& node) {
  if (!graph[node.Needed(0)].known() || !graph[node.Needed(1)].known()) return {};
  const auto side = [&](size_t input, const std::string& letter) {
    std::vector<int64_t> order(graph[node.inputs[input]].rank());
    if (order.size() < 2) return node.inputs[input];
    std::iota(order.begin(), order.end(), 0);
    if (node.Int("transBatch" + letter, 0) != 0)
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (node.Int("trans" + letter, 0) != 0) std::swap(order.end()[-2], order.back());
    return Transposed(graph, node.inputs[input], order);
  };
  const ValueId product = graph.Emit("MatMul", {side(0, "A"), side(1, "B")});
  return {graph.Emit("Mul", {product, Like(graph, node.Float("alpha", 1), product)})};
}

// Unlike ONNX's, it has the positions before the tables, and may give only the first position.
Replacement RotaryEmbedding(Rewriter& graph, const Node& node) {
  const ValueId x = node.Needed(0);
  ValueId positions = node.Needed(1);
  const Shape& table = graph[node.Needed(2)].shape;
  if (!graph[x].known() || !graph[positions].known() || table.size() != 2 ||
      node.Int("is_packed_batching", 0) != 0)
    return {};
  Attributes attributes{{"interleaved", node.Int("interleaved", 0)},
                        {"rotary_embedding_dim", node.Int("rotary_embedding_dim", 0)}};
  if (graph[x].rank() == 3) {
    const std::optional<Dim> heads = node.Int("num_heads", 0) != 0
                                         ? node.Int("num_heads")
                                         : Dim::Quotient(graph[x].shape[2], table[1] * 2);
    if (!heads || !heads->is_concrete()) return {};
    attributes["num_heads"] = heads->value();
  }
  if (graph[positions].rank() < 2) {
    const ValueId steps = UpTo(graph, SizeOf(graph, x, -2));
    positions = graph.Emit("Add", {Unsqueezed(graph, steps, {0}), positions});
  }
  return {
      graph.Emit("RotaryEmbedding", {x, node.Needed(2), node.Needed(3), positions}, attributes)};
}

Attributes BlocksOf(const Node& node) {
  return {{"bits", node.Int("bits", 4)}, {"block_size", node.Int("block_size", 128)}};
}

Replacement MatMulNBits(Rewriter& graph, const Node& node) {
  if (node.input(4) != kNoValue) return {};  // Channels in another order.
  const ValueId rows = graph.Emit("Reshape", {node.Needed(1), graph.Ints({node.Int("N"), -1})});
  const ValueId padded =
      graph.Emit("ingot.Dequantize", {rows, node.Needed(2), node.input(3)}, BlocksOf(node));
  const ValueId weights = Sliced(graph, padded, 1, 0, node.Int("K"));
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
      OnnxRuntimeRule("skip-norm", {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"},
                      "epsilon", SkipNorm),
      OnnxRuntimeRule("embedding-and-norm", {"EmbedLayerNormalization"}, "epsilon mask_index_type",
                      EmbedAndNorm),
      OnnxRuntimeRule("biased-gelu", {"Gelu", "BiasGelu", "FastGelu"}, "", Gelu),
      OnnxRuntimeRule("quick-gelu", {"QuickGelu"}, "alpha", QuickGelu),
      OnnxRuntimeRule(
          "activated-product", {"FusedConv", "FusedGemm"},
          "activation activation_alpha activation_beta activation_gamma activation_params alpha "
          "auto_pad beta dilations group kernel_shape pads strides transA transB",
          FusedProduct),
      OnnxRuntimeRule("scaled-product", {"FusedMatMul"},
                      "alpha transA transB transBatchA transBatchB", FusedMatMul),
      OnnxRuntimeRule("positioned-rotary", {"RotaryEmbedding"},
                      "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
                      RotaryEmbedding),
      OnnxRuntimeRule("quantised-product", {"MatMulNBits"},
                      "K N accuracy_level bits block_size weight_prepacked=0", MatMulNBits),
      OnnxRuntimeRule("quantised-gather", {"GatherBlockQuantized"},
                      "bits block_size gather_axis quantize_axis", GatherBlockQuantized),
      OnnxRuntimeRule("experts", {"MoE", "QMoE"},
                      "accuracy_level activation_alpha activation_beta activation_type block_size "
                      "expert_weight_bits k normalize_routing_weights quant_type=int swiglu_fusion "
                      "swiglu_limit swiglu_limit_after_activation=0 use_sparse_mixer "
                      "weights_prepacked=-1 weights_prepacked=0",
                      Experts)};
}

}  // namespace ingot
