// What a channels-last convolution can do on the way in and on the way out.

#include "ops/convolution.h"
#include "passes/absorbing.h"
#include "passes/pattern.h"
#include "passes/rules.h"

namespace ingot {
namespace {

const Node* Absorbable(const Rewriter& graph, ValueId id) {
  return Absorber(graph, id, "ingot.Conv", kConvResidual);
}

// Clip(x, 0, 6) comes as a Max and then a Min.
Replacement FuseClip(Rewriter& graph, const Node& node) {
  const Node* conv = node.inputs.size() == 2 ? Absorbable(graph, node.inputs[0]) : nullptr;
  const bool is_floor = node.type == "Max";
  if (conv == nullptr || conv->Text("activation", "") != (is_floor ? "" : "Relu") ||
      !graph[node.inputs[1]].bounds.IsFilledWith(is_floor ? 0 : 6) ||
      !graph.Alike(node.inputs[0], node.outputs[0])) {
    return {};
  }
  return {WithActivation(graph, *conv, is_floor ? "Relu" : "Relu6")};
}

Rule FuseHardSwish() {
  const auto clamped = [](const Pattern& y, double most) {
    const auto limit = [](const char* type, const Pattern& z, double bound) {
      return Pattern::Op(type, {z, bound},
                         [](const Rewriter&, const Node& node) { return node.inputs.size() == 2; });
    };
    return limit("Min", limit("Max", y, 0), most) | limit("Max", limit("Min", y, most), 0);
  };
  const Pattern x;
  const Pattern ramp = clamped(x + 3, 6);
  const Pattern formula = x * (clamped(x * (1.0 / 6) + 0.5, 1) | ramp / 6) | x * ramp / 6;
  return FormulaRule("convolution-hard-swish", {"Mul", "Div"}, formula, x,
                     [=](Rewriter& graph, const Match& m) {
                       const Node* conv = Absorber(graph, m[x], "ingot.Conv", kConvResidual, 2);
                       if (conv == nullptr || conv->attributes.contains("activation"))
                         return kNoValue;
                       return WithActivation(graph, *conv, "HardSwish");
                     });
}

Replacement FuseResidual(Rewriter& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.inputs.size() == 2; ++side) {
    const Node* conv = Absorbable(graph, node.inputs[side]);
    const ValueId other = node.inputs[1 - side];
    if (conv == nullptr || conv->attributes.contains("transposed") ||
        !graph.Alike(node.inputs[side], other)) {
      continue;
    }
    const bool is_late =
        conv->attributes.contains("activation") || conv->input(kConvAddend) != kNoValue;
    return {WithInput(graph, *conv, is_late ? kConvResidual : kConvAddend, other)};
  }
  return {};
}

// Vocoders put one before each convolution, where it costs nothing while patches are gathered. On
// images, that would rule out faster methods.
Replacement FuseLeakyInput(Rewriter& graph, const Node& node) {
  const Node* turn = graph.Producer(node.input(kConvImages), "Transpose");
  const Node* leaky = graph.Producer((turn != nullptr ? *turn : node).input(0), "LeakyRelu");
  if (leaky == nullptr || graph[node.outputs[0]].rank() != 3 || node.Int("group", 1) != 1 ||
      node.attributes.contains("input_slope")) {
    return {};
  }
  Node fused = node;
  fused.inputs[kConvImages] =
      turn != nullptr ? graph.Emit(turn->type, leaky->inputs, turn->attributes) : leaky->input(0);
  fused.attributes["input_slope"] = leaky->Float("alpha", 0.01f);
  return {graph.Emit(fused.type, fused.inputs, fused.attributes)};
}

}  // namespace

Rules ConvolutionFusions() {
  return {ActivationFusion("convolution-activation", Absorbable),
          {"convolution-clip", {"Max", "Min"}, FuseClip},
          FuseHardSwish(),
          {"convolution-residual", {"Add"}, FuseResidual},
          {"convolution-leaky-input", {"ingot.Conv"}, FuseLeakyInput}};
}

}  // namespace ingot
