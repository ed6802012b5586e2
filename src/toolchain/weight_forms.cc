// The precisions that need no calibration.

#include <algorithm>
#include <cmath>

#include "base/threads.h"
#include "graph/tensors.h"
#include "ops/operator.h"
#include "toolchain/conversion.h"

namespace ingot::toolchain {
namespace {

Attributes To(DType dtype) { return {{"to", static_cast<int64_t>(dtype)}}; }

// The weights of a MatMul or a Gemm, as [K, N].
Tensor MatrixOf(const Conversion& out, const Node& node) {
  const Tensor& weights = out[node.inputs[1]].constant;
  if (node.Int("transB", 0) == 0) return weights;
  return Evaluate(CallingThread(), {"Transpose", {0}, {1}}, {&weights, 1})[0];
}

Tensor WithRowsScaled(const Tensor& matrix, std::span<const float> factors) {
  if (factors.empty()) return matrix;
  const std::array operands{matrix, MakeTensor<float>({std::ssize(factors), 1}, factors)};
  return Evaluate(CallingThread(), {"Mul", {0, 1}, {2}}, operands)[0];
}

ValueId Divided(Conversion& out, ValueId x, std::span<const float> factors) {
  if (factors.empty()) return x;
  std::vector<float> inverses;
  for (const float factor : factors) inverses.push_back(1 / factor);
  return out.Emit("Mul", {x, out.Constant(MakeTensor<float>({std::ssize(inverses)}, inverses))});
}

// `multiply` gets a name for the weights' layout, and returns the product without its bias.
void WriteProducts(Conversion& out,
                   const std::function<ValueId(const Node&, const std::string&)>& multiply) {
  out.ForEachNode([&](Node node) {
    if (!out.Converts(node)) return out.Keep(std::move(node));
    if (node.type == "Gather") return out.WriteLookup(node);
    const ValueId product = multiply(node, node.Int("transB", 0) == 0 ? "matrix" : "transposed");
    if (node.input(2) != kNoValue) out.Emit("Add", {product, node.input(2)});
    out.Conclude();
  });
}

Tensor Halved(const Tensor& tensor) {
  constexpr float kLargest = 65504;
  const Tensor clamped = Operand::Of(tensor).Copy();
  const std::span<float> values = Operand::Of(clamped).elements<float>();
  for (float& x : values) x = std::isinf(x) ? x : std::clamp(x, -kLargest, kLargest);
  return Converted(clamped, DType::kFloat16);
}

// Whether an input has the type of the node's output, unlike a shape, an index or a condition.
bool IsData(const Node& node, size_t input) {
  static const Names kOnlyFirst{"Expand", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"};
  return node.inputs[input] != kNoValue &&
         (input == 0 ? node.type != "Where" : !kOnlyFirst.contains(node.type));
}

}  // namespace

void Conversion::WriteLookup(const Node& node) {
  const Constants table = Weights(node.inputs[0], "rows", [&] {
    const Rounded rows =
        Round(graph.values[node.inputs[0]].constant, 0, Levels::Of(DType::kInt8, true));
    return Rounded{rows.values,
                   MakeTensor<float>({rows.scale.shape()[0], 1}, rows.scale.elements<float>())};
  });
  const ValueId rows =
      Emit("Cast", {Emit("Gather", {table.values, node.inputs[1]})}, To(DType::kFloat32));
  Emit("Mul", {rows, Emit("Gather", {table.scale, node.inputs[1]})});
  Conclude();
}

void WriteDynamic(Conversion& out) {
  const auto axis = out.settings["per_channel"] == true ? std::optional<size_t>(1) : std::nullopt;
  std::map<ValueId, std::vector<ValueId>> activations;
  WriteProducts(out, [&](const Node& node, const std::string& layout) {
    const std::span<const float> balance = out.BalanceOf(node.inputs[0]);
    const auto w = out.Weights(
        node.inputs[1], balance.empty() ? layout : layout + out[node.inputs[0]].name, [&] {
          return Round(WithRowsScaled(MatrixOf(out, node), balance), axis, out.WeightLevels());
        });
    std::vector<ValueId>& x = activations[node.inputs[0]];
    if (x.empty())
      x = out.Add({"DynamicQuantizeLinear", {Divided(out, node.inputs[0], balance)}, {0, 0, 0}});
    const ValueId sums = out.Emit(
        "Cast", {out.Emit("MatMulInteger", {x[0], w.values, x[2], w.zero})}, To(DType::kFloat32));
    return out.Emit("Mul", {sums, out.Emit("Mul", {x[1], w.scale})});
  });
}

void WriteBlocks(Conversion& out) {
  const int64_t block = out.settings["block_size"];
  WriteProducts(out, [&](const Node& node, const std::string& layout) {
    const auto w = out.Weights(node.inputs[1], layout, [&] {
      return RoundBlocks(MatrixOf(out, node), block, out.settings["weight_symmetric"]);
    });
    const Shape& shape = out[node.inputs[1]].shape;
    const size_t rows = node.Int("transB", 0) == 0 ? 0 : 1;
    std::vector inputs{node.inputs[0], w.values, w.scale};
    if (w.zero != kNoValue) inputs.push_back(w.zero);
    return out.Emit("com.microsoft.MatMulNBits", inputs,
                    {{"K", shape[rows].value()},
                     {"N", shape[1 - rows].value()},
                     {"bits", 4},
                     {"block_size", block}});
  });
}

// Powers, roots and reductions are missing on purpose: a norm's squares overflow 16 bits.
const Names& HalfOperators() {
  static const Names kTypes{"Add",
                            "AveragePool",
                            "Concat",
                            "Conv",
                            "ConvTranspose",
                            "Div",
                            "Erf",
                            "Expand",
                            "Flatten",
                            "Gather",
                            "Gelu",
                            "Gemm",
                            "GlobalAveragePool",
                            "LayerNormalization",
                            "MatMul",
                            "MaxPool",
                            "Mul",
                            "Relu",
                            "Reshape",
                            "Sigmoid",
                            "Slice",
                            "Softmax",
                            "Squeeze",
                            "Sub",
                            "Tanh",
                            "Transpose",
                            "Unsqueeze",
                            "Where"};
  return kTypes;
}

void WriteHalves(Conversion& out) {
  std::map<ValueId, ValueId> halves;
  const auto half_of = [&](ValueId id) {
    if (out[id].is_constant())
      return out.Weights(id, "half", [&] { return Rounded{Halved(out[id].constant)}; }).values;
    if (!halves.contains(id)) halves[id] = out.Emit("Cast", {id}, To(DType::kFloat16));
    return halves[id];
  };
  out.ForEachNode([&](Node node) {
    if (!out.Converts(node)) return out.Keep(std::move(node));
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (IsData(node, i)) node.inputs[i] = half_of(node.inputs[i]);
    }
    const ValueId result = node.outputs[0];
    node.outputs[0] = halves[result] =
        out.graph.NewValue(std::exchange(out.graph.values[result].name, {}));
    out.Keep(std::move(node));
    // It is dropped if nothing needs float32.
    out.Emit("Cast", {halves[result]}, To(DType::kFloat32));
    out.Conclude();
  });
}

}  // namespace ingot::toolchain
