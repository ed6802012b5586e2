// Standard operators that are written in terms of others.

#include <cmath>

#include "graph/tensors.h"
#include "onnx/function_bodies.h"
#include "ops/attention.h"
#include "ops/operator.h"
#include "passes/rules.h"

namespace ingot {
namespace {

Replacement Constant(Rewriter& graph, const Node& node) {
  if (const auto* tensor = node.Find<Tensor>("value")) return {graph.Constant(*tensor)};
  if (const auto* number = node.Find<float>("value_float")) return {graph.Float(*number)};
  if (const auto* number = node.Find<int64_t>("value_int")) return {graph.Int(*number)};
  if (const auto numbers = node.Ints("value_ints")) return {graph.Ints(*numbers)};
  if (const auto* numbers = node.Find<std::vector<float>>("value_floats")) {
    return {graph.Constant(MakeTensor<float>({std::ssize(*numbers)}, *numbers))};
  }
  if (const auto* text = node.Find<std::string>("value_string"))
    return {graph.Constant(Tensor::Strings({}, {*text}))};
  if (const auto* texts = node.Find<std::vector<std::string>>("value_strings"))
    return {graph.Constant(Tensor::Strings({std::ssize(*texts)}, *texts))};
  if (const auto* tensor = node.Find<Tensor>("sparse_value")) return {graph.Constant(*tensor)};
  throw DataError("the constant has no value");
}

Replacement CastLike(Rewriter& graph, const Node& node) {
  const Value& like = graph[node.Needed(1)];
  if (!like.known()) return {};
  Attributes attributes = node.attributes;
  attributes["to"] = static_cast<int64_t>(like.dtype);
  return {graph.Emit("Cast", {node.input(0)}, attributes)};
}

Replacement CastToStrings(Rewriter& graph, const Node& node) {
  if (node.Int("to") != static_cast<int64_t>(DType::kString)) return {};
  return {graph.Emit("ingot.ToStrings", node.inputs)};
}

Replacement Dropout(Rewriter& graph, const Node& node) {
  if (node.input(2) != kNoValue && graph[node.input(2)].Number() != 0) return {};
  const ValueId mask = graph.Emit("ConstantOfShape", {graph.Emit("Shape", {node.Needed(0)})},
                                  {{"value", Scalar(DType::kBool, 1)}});
  return {node.input(0), mask};
}

Replacement Gemm(Rewriter& graph, const Node& node) {
  const auto scaled = [&](ValueId x, const char* attribute) {
    const float factor = node.Float(attribute, 1);
    return factor == 1 ? x : graph.Emit("Mul", {x, Like(graph, factor, x)});
  };
  const ValueId a = node.Needed(0);
  const ValueId b = node.Needed(1);
  const ValueId rows = node.Int("transA", 0) != 0 ? graph.Emit("Transpose", {a}) : a;
  const ValueId weights = node.Int("transB", 0) != 0 ? b : graph.Emit("Transpose", {b});
  const bool is_usual = graph[b].dtype == DType::kFloat32;
  const ValueId product =
      scaled(is_usual ? graph.Emit("ingot.Linear", {rows, weights})
                      : graph.Emit("MatMul", {rows, graph.Emit("Transpose", {weights})}),
             "alpha");
  if (node.input(2) == kNoValue || node.Float("beta", 1) == 0) return {product};
  return {graph.Emit("Add", {product, scaled(node.input(2), "beta")})};
}

// ONNX's Attention takes [batch, heads, length, size], or heads side by side.
struct HeadedInput {
  ValueId joined;
  int64_t heads;
  int64_t size;
};

std::optional<HeadedInput> ReadHeads(Rewriter& graph, ValueId id, int64_t declared_heads) {
  const Value& x = graph[id];
  if (x.rank() == 4 && x.shape[1].is_concrete() && x.shape[3].is_concrete()) {
    return HeadedInput{JoinedHeads(graph, id), x.shape[1].value(), x.shape[3].value()};
  }
  const auto size = x.rank() == 3 ? Dim::Quotient(x.shape[2], declared_heads) : std::nullopt;
  if (!size || !size->is_concrete()) return std::nullopt;
  return HeadedInput{id, declared_heads, size->value()};
}

// Without a cache of past keys, a cap on the scores, or a count of unpadded keys.
Replacement Attention(Rewriter& graph, const Node& node) {
  for (size_t i = 4; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue) return {};
  }
  ValueId bias = node.input(3);
  const bool has_more_outputs =
      std::ranges::count(node.outputs, kNoValue) + 1 < std::ssize(node.outputs);
  if (has_more_outputs || graph[node.Needed(0)].dtype != DType::kFloat32 ||
      node.Float("softcap", 0) != 0 || (bias != kNoValue && !graph[bias].known()))
    return {};
  const auto q = ReadHeads(graph, node.Needed(0), node.Int("q_num_heads", 0));
  const auto k = ReadHeads(graph, node.Needed(1), node.Int("kv_num_heads", 0));
  const auto v = ReadHeads(graph, node.Needed(2), node.Int("kv_num_heads", 0));
  if (!q || !k || !v) return {};
  if (q->size != k->size || k->heads != v->heads) throw DataError("the heads do not match");

  AttentionSettings settings{q->heads, k->heads, q->size, v->size,
                             node.Float("scale", 1 / std::sqrt(static_cast<float>(q->size)))};
  settings.zero_if_blind = true;
  if (node.Int("is_causal", 0) != 0) settings.band.after = 0;
  if (bias != kNoValue && graph[bias].dtype == DType::kBool) {
    bias = graph.Emit("Where", {bias, graph.Float(0), graph.Float(-INFINITY)});
  }
  const ValueId joined = graph.Emit("ingot.Attention", {q->joined, k->joined, v->joined, bias},
                                    settings.ToAttributes());
  return {q->joined == node.input(0) ? joined : SplitHeads(graph, joined, q->heads, v->size)};
}

// Of whole heads.
Replacement RotaryEmbedding(Rewriter& graph, const Node& node) {
  const ValueId x = node.Needed(0);
  const ValueId positions = node.input(3);
  const std::array tables{node.Needed(1), node.Needed(2)};
  if (graph[tables[0]].rank() < 2 || graph[x].dtype != DType::kFloat32 ||
      (positions != kNoValue && graph[positions].rank() != 2))
    return {};
  const Dim size = graph[tables[0]].shape.back() * 2;
  const bool is_split = graph[x].rank() == 4;
  const auto heads = graph[x].rank() == 3 ? Dim::Quotient(graph[x].shape[2], size) : std::nullopt;
  const int64_t declared = node.Int("num_heads", 0);
  const bool is_whole = is_split ? graph[x].shape[3] == size && graph[x].shape[1].is_concrete()
                                 : heads && (declared == 0 || heads == declared);
  if (!size.is_concrete() || !is_whole) return {};

  const auto angles = [&](ValueId table) {
    return positions == kNoValue ? table : graph.Emit("Gather", {table, positions});
  };
  const ValueId joined = graph.Emit(
      "ingot.Rotary", {is_split ? JoinedHeads(graph, x) : x, angles(tables[0]), angles(tables[1])},
      {{"pairing", node.Int("interleaved", 0) != 0 ? "neighbours" : "shared-halves"}});
  return {is_split ? SplitHeads(graph, joined, graph[x].shape[1].value(), size.value()) : joined};
}

// For an operator that ingot does not have, and for the forms that its own refuses.
Replacement FunctionBody(Rewriter& graph, const Node& node) {
  const bool has_operator = FindOperator(node.type) != nullptr;
  std::vector<const Operand*> inputs;
  for (const ValueId id : node.inputs) inputs.push_back(id == kNoValue ? nullptr : &graph[id]);
  if (has_operator && !graph.WasRefused(node)) return {};
  const std::optional<Graph> body = FunctionBodyOf(node, inputs);
  if (!body) return {};
  try {
    return graph.Inline(*body, node.inputs);
  } catch (const Error&) {
    if (has_operator) return {};  // Its own refusal is the clearer one.
    throw;
  }
}

}  // namespace

Rules Expansions() {
  Rules rules = HalfRules();
  const Rules standard = {{"constant", {"Constant"}, Constant},
                          {"cast-like", {"CastLike"}, CastLike, /*repairs=*/true},
                          {"cast-to-strings", {"Cast"}, CastToStrings, /*repairs=*/true},
                          {"dropout", {"Dropout"}, Dropout},
                          {"gemm", {"Gemm"}, Gemm},
                          {"standard-attention", {"Attention"}, Attention},
                          {"rotary-embedding", {"RotaryEmbedding"}, RotaryEmbedding}};
  std::ranges::copy(standard, std::back_inserter(rules));
  for (const auto part :
       {Formulas, QuantisedExpansions, OnnxRuntimeExpansions, OnnxRuntimeAttention})
    std::ranges::move(part(), std::back_inserter(rules));
  rules.push_back({"function-body", {}, FunctionBody, /*repairs=*/true});
  return rules;
}

}  // namespace ingot
