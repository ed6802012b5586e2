// Every quantised product becomes a MatMulInteger, whose sums are exact, and a scaling in float32.

#include <numeric>

#include "graph/tensors.h"
#include "ops/shapes.h"
#include "passes/onnxruntime_rule.h"
#include "passes/rules.h"

namespace ingot {
namespace {

struct Quantised {
  ValueId values;
  ValueId scale;
  ValueId zero;
};

// Three inputs in a row.
Quantised InputsFrom(const Node& node, size_t first) {
  return {node.Needed(first), node.Needed(first + 1), node.input(first + 2)};
}

ValueId Dequantised(Rewriter& graph, const Quantised& x) {
  return graph.Emit("DequantizeLinear", {x.values, x.scale, x.zero});
}

// Without a zero point, the type is that of `like`.
ValueId Requantised(Rewriter& graph, ValueId x, ValueId scale, ValueId zero, ValueId like) {
  return graph.Emit("QuantizeLinear", {x, CastTo(graph, scale, DType::kFloat32),
                                       zero != kNoValue ? zero : Like(graph, 0, like)});
}

ValueId Scaled(Rewriter& graph, ValueId sums, ValueId first_scale, ValueId second_scale) {
  const auto floats = [&](ValueId x) { return CastTo(graph, x, DType::kFloat32); };
  return graph.Emit("Mul",
                    {floats(sums), graph.Emit("Mul", {floats(first_scale), floats(second_scale)})});
}

// `whole_bias` is int32, in the unit of the sums.
ValueId Product(Rewriter& graph, Quantised a, const Quantised& b, ValueId whole_bias = kNoValue) {
  const ValueId sums = graph.Emit("MatMulInteger", {a.values, b.values, a.zero, b.zero});
  if (graph[a.values].rank() != 1 && graph[a.scale].rank() == 1 && graph[a.scale].shape[0] != 1)
    a.scale = Unsqueezed(graph, a.scale, {1});
  return Scaled(graph, Plus(graph, sums, whole_bias), a.scale, b.scale);
}

// A vector with a number for each channel, shaped to broadcast over the `later` axes after them.
ValueId PerChannel(Rewriter& graph, ValueId x, size_t later) {
  std::vector<int64_t> shape(later + 1, 1);
  shape[0] = -1;
  return x == kNoValue ? x : graph.Emit("Reshape", {x, graph.Ints(shape)});
}

ValueId Convolved(Rewriter& graph, const Node& conv, const Quantised& x, const Quantised& w,
                  ValueId whole_bias) {
  const size_t space = graph[w.values].rank() - 2;
  const ValueId sums =
      graph.Emit("ConvInteger", {x.values, w.values, x.zero, w.zero}, conv.attributes);
  return Scaled(graph, Plus(graph, sums, PerChannel(graph, whole_bias, space)), x.scale,
                PerChannel(graph, w.scale, space));
}

// Each sum has so few terms that float32 holds it exactly, as in a depthwise convolution.
ValueId ConvolveInFloats(Rewriter& graph, const Node& node) {
  const auto centred = [&](size_t input, size_t later) {
    const ValueId x = CastTo(graph, node.inputs[input], DType::kFloat32);
    const ValueId zero = node.input(input + 2);
    return zero == kNoValue
               ? x
               : graph.Emit("Sub",
                            {x, PerChannel(graph, CastTo(graph, zero, DType::kFloat32), later)});
  };
  const ValueId sums = graph.Emit(
      "Conv", {centred(0, 0), centred(1, graph[node.inputs[1]].rank() - 1)}, node.attributes);
  return CastTo(graph, graph.Emit("Round", {sums}), DType::kInt32);
}

ValueId ConvolveEachGroup(Rewriter& graph, const Node& node, const Sizes& filters, int64_t groups) {
  Attributes attributes = node.attributes;
  attributes.erase("group");
  std::vector<ValueId> parts;
  for (int64_t group = 0; group < groups; ++group) {
    const auto share = [&](ValueId x, int64_t axis, int64_t size) {
      return Sliced(graph, x, axis, group * size, (group + 1) * size);
    };
    const ValueId zero = node.input(3);
    parts.push_back(graph.Emit(
        node.type,
        {share(node.inputs[0], 1, filters[1]), share(node.inputs[1], 0, filters[0] / groups),
         node.input(2),
         zero == kNoValue || Count(graph[zero].shape) == 1 ? zero
                                                           : share(zero, 0, filters[0] / groups)},
        attributes));
  }
  return graph.Emit("Concat", parts, {{"axis", 1}});
}

Replacement ConvInteger(Rewriter& graph, const Node& node) {
  constexpr int64_t kMostExactTerms = (1 << 24) / (255 * 255);
  const Value& weights = graph[node.Needed(1)];
  const std::optional<Sizes> filters = Concrete(weights.shape);
  if (!weights.known() || !filters) return {};
  RequireRank(weights, 3);
  const int64_t terms = Count(std::span(weights.shape).subspan(1)).value();
  if (const int64_t groups = node.Int("group", 1); groups != 1) {
    if (groups < 1 || filters->front() % groups != 0 || filters->front() == 0)
      Node::RefuseAttribute("group", "does not divide the filters");
    return {terms <= kMostExactTerms ? ConvolveInFloats(graph, node)
                                     : ConvolveEachGroup(graph, node, *filters, groups)};
  }
  // Moves the second axis to the end, or the last to the second place.
  const auto moved = [&](ValueId x, bool to_end) {
    std::vector<int64_t> order(filters->size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, to_end ? order.begin() + 2 : order.end() - 1, order.end());
    return Transposed(graph, x, order);
  };
  Attributes attributes = node.attributes;
  attributes["kernel_shape"] = std::vector(filters->begin() + 2, filters->end());
  const ValueId patches =
      graph.Emit("ingot.Patches", {moved(node.Needed(0), true), node.input(2)}, attributes);
  const ValueId matrix =
      graph.Emit("Transpose", {graph.Emit("Flatten", {moved(node.inputs[1], true)})});
  return {
      moved(graph.Emit("MatMulInteger", {patches, matrix, node.input(2), node.input(3)}), false)};
}

Replacement QLinearProduct(Rewriter& graph, const Node& node) {
  const Quantised a = InputsFrom(node, 0);
  const Quantised b = InputsFrom(node, 3);
  const bool convolves = node.type == "QLinearConv";
  if (convolves && graph[b.values].rank() < 3) return {};
  const ValueId y = convolves ? Convolved(graph, node, a, b, node.input(8))
                    : IsFloating(graph[a.values].dtype)
                        ? graph.Emit("MatMul", {Dequantised(graph, a), Dequantised(graph, b)})
                        : Product(graph, a, b);
  return {Requantised(graph, y, node.Needed(6), node.input(7), a.values)};
}

Replacement QGemm(Rewriter& graph, const Node& node) {
  std::array sides{InputsFrom(node, 0), InputsFrom(node, 3)};
  for (size_t i = 0; i < 2; ++i) {
    if (node.Int(i == 0 ? "transA" : "transB", 0) != 0)
      sides[i].values = graph.Emit("Transpose", {sides[i].values});
  }
  sides[0].scale = graph.Emit("Mul", {sides[0].scale, graph.Float(node.Float("alpha", 1))});
  const ValueId y = Product(graph, sides[0], sides[1], node.input(6));
  return {node.input(7) == kNoValue
              ? y
              : Requantised(graph, y, node.input(7), node.input(8), sides[0].values)};
}

Replacement ProductToFloat(Rewriter& graph, const Node& node) {
  if (node.type.ends_with("MatMulIntegerToFloat")) {
    return {Plus(graph,
                 Product(graph, {node.Needed(0), node.Needed(2), node.input(4)},
                         {node.Needed(1), node.Needed(3), node.input(5)}),
                 node.input(6))};
  }
  const std::vector<ValueId> x = graph.Add({"DynamicQuantizeLinear", {node.Needed(0)}, {0, 0, 0}});
  return {Plus(graph, Product(graph, {x[0], x[1], x[2]}, InputsFrom(node, 1)), node.input(4))};
}

// ONNX Runtime's QLinearAdd and its kin are the plain operator between two conversions.
Replacement QLinearOperator(Rewriter& graph, const Node& node) {
  const std::string type = node.type.substr(std::string_view("com.microsoft.QLinear").size());
  if (node.Int("channels_last", 0) != 0) return {};
  // Concat has the output's scale and zero point first.
  const size_t first = type == "Concat" ? 2 : 0;
  const size_t end = type == "Concat" ? node.inputs.size() : type == "Add" || type == "Mul" ? 6 : 3;
  Node plain{type, {}, {0}, node.attributes, static_cast<int>(node.Int("opset", kNewestOpset))};
  for (size_t i = first; i < end; i += 3)
    plain.inputs.push_back(Dequantised(graph, InputsFrom(node, i)));
  const size_t scale = type == "Concat" ? 0 : end;
  return {Requantised(graph, graph.Add(plain)[0], node.Needed(scale), node.input(scale + 1),
                      node.Needed(first))};
}

// Five tables, after the two kinds of ids. Their scales and then their zero points follow the mask.
Replacement QEmbedAndNorm(Rewriter& graph, const Node& node) {
  std::vector<ValueId> inputs{node.input(0), node.input(1)};
  for (size_t i = 2; i < 7; ++i) {
    inputs.push_back(
        node.input(i) == kNoValue
            ? kNoValue
            : Dequantised(graph, {node.input(i), node.Needed(i + 6), node.input(i + 11)}));
  }
  inputs.push_back(node.input(7));
  return graph.Add(
      {"com.microsoft.EmbedLayerNormalization", inputs, node.outputs, node.attributes});
}

// The weights are stored transposed, with scales for each direction, or for each column of each.
// The inputs and states stay in float32, where ONNX Runtime rounds them.
Replacement QuantisedLstm(Rewriter& graph, const Node& node) {
  Node plain{"LSTM", node.inputs, node.outputs, node.attributes};
  plain.inputs.resize(8, kNoValue);
  for (size_t i = 1; i < 3; ++i) {
    const auto per_column = [&](size_t input) {
      return graph.Emit(
          "Reshape", {CastTo(graph, node.Needed(input), DType::kFloat32), graph.Ints({0, 1, -1})});
    };
    const ValueId centred =
        graph.Emit("Sub", {CastTo(graph, node.Needed(i), DType::kFloat32), per_column(7 + 2 * i)});
    plain.inputs[i] = graph.Emit("Transpose", {graph.Emit("Mul", {centred, per_column(6 + 2 * i)})},
                                 {{"perm", std::vector<int64_t>{0, 2, 1}}});
  }
  return graph.Add(plain);
}

Replacement Conversion(Rewriter& graph, const Node& node) {
  return {graph.Emit(node.type.substr(node.type.rfind('.') + 1), node.inputs, node.attributes)};
}

// What a DequantizeLinear of bytes reads, if it has one scale, or one for each place on `axis`.
std::optional<Quantised> BytesBehind(const Rewriter& graph, const Node* node,
                                     std::optional<size_t> axis = {}) {
  if (node == nullptr || graph[node->outputs[0]].dtype != DType::kFloat32 ||
      node->Int("block_size", 0) != 0)
    return std::nullopt;
  const Quantised x = InputsFrom(*node, 0);
  const Value& values = graph[x.values];
  if (values.dtype != DType::kInt8 && values.dtype != DType::kUint8) return std::nullopt;
  const Value& scale = graph[x.scale];
  const bool fits = scale.rank() <= 1 &&
                    (Count(scale.shape) == 1 || Axis(node->Int("axis", 1), values.rank()) == axis);
  return fits ? std::optional(x) : std::nullopt;
}

// A product of dequantised values and dequantised constant weights.
Replacement ProductOfDequantised(Rewriter& graph, const Node& node) {
  const bool convolves = node.type == "Conv";
  const bool has_rows = convolves || node.Int("transB", 0) != 0;
  const auto x = BytesBehind(graph, graph.Producer(node.input(0), "DequantizeLinear"));
  auto w =
      BytesBehind(graph, graph.FoldedFrom(node.input(1), "DequantizeLinear"), has_rows ? 0 : 1);
  if (!x || !w || (convolves ? graph[w->values].rank() < 3 : graph[w->values].rank() != 2) ||
      node.Int("group", 1) != 1 || node.Int("transA", 0) != 0 || node.Float("alpha", 1) != 1 ||
      node.Float("beta", 1) != 1) {
    return {};
  }
  if (convolves)
    return {Plus(graph, Convolved(graph, node, *x, *w, kNoValue),
                 PerChannel(graph, node.input(2), graph[w->values].rank() - 2))};
  if (has_rows) w->values = graph.Emit("Transpose", {w->values});
  return {Plus(graph, Product(graph, *x, *w), node.input(2))};
}

}  // namespace

Rules QuantisedExpansions() {
  return {
      {"integer-convolution", {"ConvInteger"}, ConvInteger},
      {"requantised-product", {"QLinearMatMul", "QLinearConv"}, QLinearProduct},
      OnnxRuntimeRule("quantised-gemm", {"QGemm"}, "alpha transA transB", QGemm),
      OnnxRuntimeRule("product-to-float", {"MatMulIntegerToFloat", "DynamicQuantizeMatMul"}, "",
                      ProductToFloat),
      OnnxRuntimeRule(
          "requantised-operator",
          {"QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax",
           "QLinearConcat", "QLinearAveragePool", "QLinearGlobalAveragePool"},
          "alpha auto_pad axis ceil_mode channels_last count_include_pad kernel_shape opset pads "
          "strides",
          QLinearOperator),
      OnnxRuntimeRule("quantised-embedding", {"QEmbedLayerNormalization"}, "epsilon",
                      QEmbedAndNorm),
      OnnxRuntimeRule(
          "quantised-lstm", {"DynamicQuantizeLSTM"},
          "activation_alpha activation_beta activations clip direction hidden_size input_forget",
          QuantisedLstm),
      OnnxRuntimeRule("conversion", {"QuantizeLinear", "DequantizeLinear"},
                      "axis block_size output_dtype saturate", Conversion)};
}

Rules QuantisedPatterns() {
  return {{"product-of-dequantised", {"MatMul", "Gemm", "Conv"}, ProductOfDequantised}};
}

}  // namespace ingot
