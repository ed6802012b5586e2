#include "passes/convolution_foldings.h"

#include <algorithm>
#include <cmath>

#include "graph/tensors.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

bool IsConstantFloats(const Value& value) {
  return value.is_constant() && value.dtype == DType::kFloat32;
}

// The convolution that makes `id`, if nothing else reads it and its weights are constant.
const Node* Foldable(const Rewriter& graph, ValueId id) {
  const Node* conv = graph.Producer(id, "Conv");
  if (conv == nullptr) conv = graph.Producer(id, "ConvTranspose");
  if (conv == nullptr || !graph[id].known() || graph.Readers(id) > 1) return nullptr;
  const bool has_fixed_bias = conv->input(2) == kNoValue || IsConstantFloats(graph[conv->input(2)]);
  const Value& weights = graph[conv->input(1)];
  return IsConstantFloats(weights) && weights.count() > 0 && has_fixed_bias ? conv : nullptr;
}

Tensor ScaledFilters(const Value& weights, const Node& conv, std::span<const float> scale) {
  Tensor scaled = weights.Copy();
  auto* value = reinterpret_cast<float*>(scaled.mutable_data());
  const size_t taps = weights.count(2, weights.rank());
  const size_t per_group = weights.size(0) / conv.Int("group", 1);
  for (size_t i = 0; i < weights.size(0); ++i) {
    for (size_t j = 0; j < weights.size(1); ++j) {
      const float factor = scale[conv.type == "Conv" ? i : i / per_group * weights.size(1) + j];
      for (size_t tap = 0; tap < taps; ++tap) *value++ *= factor;
    }
  }
  return scaled;
}

Replacement Folded(Rewriter& graph, const Node& conv, ChannelAffine affine) {
  // An infinite factor would turn a sum of terms with both signs into NaN.
  if (!std::ranges::all_of(affine.scale, [](float x) { return std::isfinite(x); })) return {};
  for (size_t c = 0; c < affine.shift.size() && conv.input(2) != kNoValue; ++c)
    affine.shift[c] += graph[conv.input(2)].as<float>()[c] * affine.scale[c];
  ValueId weights = conv.input(1);
  if (std::ranges::count(affine.scale, 1.0f) < std::ssize(affine.scale))
    weights = graph.Constant(ScaledFilters(graph[weights], conv, affine.scale));
  const ValueId bias = graph.Constant(MakeTensor<float>({std::ssize(affine.shift)}, affine.shift));
  return {graph.Emit(conv.type, {conv.input(0), weights, bias}, conv.attributes)};
}

Replacement FoldBatchNorm(Rewriter& graph, const Node& node) {
  const Node* conv = Foldable(graph, node.input(0));
  const auto affine = conv != nullptr ? AffineOfBatchNorm(graph, node) : std::nullopt;
  return affine ? Folded(graph, *conv, *affine) : Replacement();
}

// The value for each channel of a constant that varies, if at all, only by channel.
std::optional<std::vector<float>> ByChannel(const Value& constant, const Value& images) {
  if (!IsConstantFloats(constant) || constant.rank() > images.rank()) return std::nullopt;
  const size_t channels = images.size(1);
  if (constant.count() == 1) return std::vector(channels, *constant.as<float>());
  if (constant.count() != channels || constant.rank() + 1 < images.rank() ||
      constant.size(constant.rank() + 1 - images.rank()) != channels) {
    return std::nullopt;
  }
  return std::vector(constant.as<float>(), constant.as<float>() + channels);
}

Replacement FoldScaleOrBias(Rewriter& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.inputs.size() == 2; ++side) {
    const Node* conv = Foldable(graph, node.inputs[side]);
    if (conv == nullptr) continue;
    const auto values = ByChannel(graph[node.inputs[1 - side]], graph[node.inputs[side]]);
    if (!values) continue;
    ChannelAffine affine{std::vector(values->size(), 1.0f), std::vector(values->size(), 0.0f)};
    (node.type == "Mul" ? affine.scale : affine.shift) = *values;
    return Folded(graph, *conv, affine);
  }
  return {};
}

Replacement FoldPad(Rewriter& graph, const Node& node) {
  const Node* pad = graph.Producer(node.input(0), "Pad");
  if (pad == nullptr || !graph[node.outputs[0]].known() ||
      node.Text("auto_pad", "NOTSET").starts_with("SAME") ||
      pad->Text("mode", "constant") != "constant" || pad->Float("value", 0) != 0 ||
      (pad->input(2) != kNoValue && graph[pad->input(2)].Number() != 0)) {
    return {};
  }
  const auto added = PadsOf(graph, *pad);
  if (!added) return {};
  const size_t rank = added->size() / 2;
  std::vector<int64_t> pads = node.Ints("pads").value_or(std::vector<int64_t>());
  pads.resize(2 * (rank - 2));
  for (size_t i = 0, next = 0; i < added->size(); ++i) {
    const bool is_spatial = i % rank >= 2;
    if ((*added)[i] < 0 || (*added)[i] > (is_spatial ? INT16_MAX : 0)) return {};
    if (is_spatial) pads[next++] += (*added)[i];
  }
  Node conv = node;
  conv.inputs[0] = pad->input(0);
  conv.attributes["pads"] = pads;
  conv.attributes.erase("auto_pad");
  return {graph.Emit(conv.type, conv.inputs, conv.attributes)};
}

}  // namespace

std::optional<ChannelAffine> AffineOfBatchNorm(const Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known() || node.outputs.size() > 1 ||
      node.Int("training_mode", 0) != 0 || node.Int("spatial", 1) == 0) {
    return std::nullopt;
  }
  for (size_t i = 1; i <= 4; ++i) {
    if (!IsConstantFloats(graph[node.inputs[i]])) return std::nullopt;
  }
  ChannelAffine affine;
  for (size_t c = 0; c < graph[node.inputs[1]].count(); ++c) {
    const auto input = [&](size_t i) -> double { return graph[node.inputs[i]].as<float>()[c]; };
    const double scale = input(1) / std::sqrt(input(4) + node.Float("epsilon", 1e-5f));
    affine.scale.push_back(static_cast<float>(scale));
    affine.shift.push_back(static_cast<float>(input(2) - input(3) * scale));
  }
  return affine;
}

std::optional<std::vector<int64_t>> PadsOf(const Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known() || node.input(3) != kNoValue) return std::nullopt;
  if (node.input(1) == kNoValue) return node.Ints("pads");
  if (!graph[node.input(1)].is_constant()) return std::nullopt;
  const Sizes pads = IntsOf(graph[node.input(1)]);
  return std::vector(pads.begin(), pads.end());
}

Rules ConvolutionFoldings() {
  return {{"convolution-batch-norm", {"BatchNormalization"}, FoldBatchNorm},
          {"convolution-scale", {"Mul"}, FoldScaleOrBias},
          {"convolution-bias", {"Add"}, FoldScaleOrBias},
          {"convolution-pad", {"Conv"}, FoldPad}};
}

}  // namespace ingot
