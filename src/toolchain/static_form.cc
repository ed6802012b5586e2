// QDQ, in the patterns that ONNX Runtime turns into integer kernels. Only what a product with
// constant weights reads, and what lies between convolutions, is rounded: masks, softmax and norms
// stay in float.

#include <algorithm>
#include <cmath>

#include "graph/tensors.h"
#include "toolchain/conversion.h"

namespace ingot::toolchain {
namespace {

class StaticForm {
 public:
  StaticForm(Conversion& out, const std::function<Range(const std::string&)>& range_of)
      : out_(out),
        range_of_(range_of),
        levels_(Levels::Of(ParseDType(out.settings["activation_type"].get<std::string>()),
                           out.settings["activation_symmetric"])) {
    for (const Node& node : out.original.nodes) {
      for (const ValueId id : node.inputs) readers_[id].push_back(&node);
    }
    for (const Graph::Port& output : out.original.outputs)
      readers_[output.value].push_back(nullptr);
  }

  void Write() {
    out_.ForEachNode([&](Node node) { Visit(std::move(node)); });
    for (Graph::Port& output : out_.graph.outputs) output.value = Read(output.value);
  }

 private:
  struct Pair {
    ValueId dequantized;
    Step step;
  };

  void Visit(Node node) {
    static const Names kMoves{"Flatten", "MaxPool",   "Reshape",  "Slice",
                              "Squeeze", "Transpose", "Unsqueeze"};
    static const Names kProducts{"Conv", "ConvTranspose", "Gemm", "MatMul"};
    const ValueId result = node.outputs[0];
    std::optional<Step> inherited;
    if (out_.Converts(node)) {
      if (node.type == "Gather") return out_.WriteLookup(node);
      ConvertProduct(node);
      if (node.type.starts_with("Conv")) stored_.insert(AfterActivation(result));
    } else if (!kProducts.contains(node.type)) {
      // ONNX Runtime would round a float product's weights itself if it stood between pairs.
      const auto is_stored = [&](ValueId id) { return stored_.contains(id); };
      if (node.type == "Add" && std::ranges::all_of(node.inputs, is_stored))
        stored_.insert(AfterActivation(result));
      if (kMoves.contains(node.type) && is_stored(node.input(0))) {
        inherited = pairs_.at(node.input(0)).step;
        stored_.insert(result);
      }
      for (ValueId& id : node.inputs) id = Read(id);
    }
    out_.Keep(std::move(node));
    if (stored_.contains(result)) PairOf(result, inherited);
  }

  ValueId Read(ValueId id) const { return stored_.contains(id) ? pairs_.at(id).dequantized : id; }

  // Rounding after a Relu or a Clip spends no levels on what it removes.
  ValueId AfterActivation(ValueId id) {
    const std::vector<const Node*>& readers = readers_[id];
    const Node* next = readers.size() == 1 ? readers[0] : nullptr;
    return next != nullptr && (next->type == "Relu" || next->type == "Clip") ? next->outputs[0]
                                                                             : id;
  }

  const Pair& PairOf(ValueId id, std::optional<Step> step = {}) {
    if (const auto found = pairs_.find(id); found != pairs_.end()) return found->second;
    if (!step) step = levels_.StepFor(range_of_(out_[id].name));
    const auto [_, scale, zero] = out_.Store(
        id, {{}, Scalar(DType::kFloat32, step->scale), Scalar(levels_.dtype, step->zero)});
    const ValueId integers = out_.Emit("QuantizeLinear", {id, scale, zero});
    return pairs_[id] = {out_.Emit("DequantizeLinear", {integers, scale, zero}), *step};
  }

  void ConvertProduct(Node& node) {
    const Pair& x = PairOf(node.inputs[0]);
    const Tensor& weights = out_[node.inputs[1]].constant;
    const size_t channel_axis = node.type == "Conv" || node.Int("transB", 0) != 0 ? 0 : 1;
    const auto axis =
        out_.settings["per_channel"] == true ? std::optional(channel_axis) : std::nullopt;
    auto w = out_.Weights(node.inputs[1], fmt::format("axis {}", channel_axis),
                          [&] { return Round(weights, axis, out_.WeightLevels()); });

    const ValueId bias = node.input(2);
    if (bias != kNoValue && out_[bias].is_constant() &&
        out_[bias].shape == Shape{weights.shape()[channel_axis]}) {
      const std::vector<float> least =
          LeastScales(out_[bias].elements<float>(), x.step.scale, axis.has_value());
      if (!std::ranges::equal(least, out_[w.scale].elements<float>(), std::less_equal())) {
        w = out_.Store(node.inputs[1], Round(weights, axis, out_.WeightLevels(), least));
      }
      node.inputs[2] = Dequantized(
          out_.Store(bias, RoundBias(out_[bias].constant, x.step.scale, out_[w.scale].constant)),
          axis ? std::optional(0) : std::nullopt);
    }
    node.inputs[0] = x.dequantized;
    node.inputs[1] = Dequantized(w, axis);
  }

  ValueId Dequantized(const Conversion::Constants& x, std::optional<size_t> axis) {
    Attributes attributes;
    if (axis) attributes["axis"] = static_cast<int64_t>(*axis);
    return out_.Emit("DequantizeLinear", {x.values, x.scale, x.zero}, attributes);
  }

  // The weight scales at which a bias takes half of int32, leaving the rest to the sums.
  static std::vector<float> LeastScales(std::span<const float> bias, float input_scale,
                                        bool per_channel) {
    constexpr float kSmallestUnit = 1e-30f;
    std::vector<float> scales;
    for (const float b : bias)
      scales.push_back(std::max(std::abs(b) * 0x1p-30f, kSmallestUnit) / input_scale);
    return per_channel ? scales : std::vector{std::ranges::max(scales)};
  }

  static Rounded RoundBias(const Tensor& bias, float input_scale, const Tensor& weight_scale) {
    std::vector<float> scales;
    for (const float scale : weight_scale.elements<float>()) scales.push_back(input_scale * scale);
    std::vector<int32_t> values;
    for (const double b : bias.elements<float>()) {
      if (!std::isfinite(b)) throw DataError("a bias is not finite");
      values.push_back(
          static_cast<int32_t>(std::nearbyint(b / scales[values.size() % scales.size()])));
    }
    return {MakeTensor<int32_t>(bias.shape(), values),
            MakeTensor<float>(weight_scale.shape(), scales),
            MakeTensor<int32_t>(weight_scale.shape(), std::vector<int32_t>(scales.size()))};
  }

  Conversion& out_;
  const std::function<Range(const std::string&)>& range_of_;
  Levels levels_;
  std::map<ValueId, std::vector<const Node*>> readers_;
  std::map<ValueId, Pair> pairs_;
  // The values that an integer kernel gives, so that their readers take the rounded ones.
  std::set<ValueId> stored_;
};

}  // namespace

void WriteStatic(Conversion& out, const std::function<Range(const std::string&)>& range_of) {
  StaticForm(out, range_of).Write();
}

}  // namespace ingot::toolchain
