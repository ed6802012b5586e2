#include "passes/definitions.h"

#include <cmath>
#include <numbers>

#include "graph/tensors.h"
#include "ops/attention.h"
#include "ops/experts.h"
#include "ops/products.h"
#include "passes/shorthands.h"

namespace ingot {
namespace {

using Ints = std::vector<int64_t>;

ValueId Scaled(Definer& out, ValueId x, double factor) {
  return factor == 1 ? x : out.Emit("Mul", {x, out.Float(static_cast<float>(factor))});
}

ValueId Reshaped(Definer& out, ValueId x, const Ints& shape) {
  return out.Emit("Reshape", {x, out.Ints(shape)});
}

// The sizes of `shape`, where kNoValue stands for the next of `fixed`.
ValueId SizeList(Definer& out, std::vector<ValueId> shape, const Ints& fixed) {
  auto next = fixed.begin();
  for (ValueId& size : shape)
    size = size == kNoValue ? out.Ints({*next++}) : Unsqueezed(out, size, {0});
  return out.Emit("Concat", shape, {{"axis", 0}});
}

// A query's position less a key's, as [queries, keys]. Both are [batch, length, ...].
ValueId Distances(Definer& out, ValueId queries, ValueId keys) {
  const auto positions = [&](ValueId x, int64_t new_axis) {
    return Unsqueezed(out, UpTo(out, SizeOf(out, x, 1)), {new_axis});
  };
  const ValueId rows = positions(queries, 1);
  return out.Emit("Sub", {rows, positions(keys, 0)});
}

ValueId Silu(Definer& out, const Node& node) {
  return out.Emit("Mul", {node.inputs[0], out.Emit("Sigmoid", {node.inputs[0]})});
}

ValueId Gelu(Definer& out, const Node& node) {
  const ValueId x = node.inputs[0];
  ValueId curve = kNoValue;
  if (node.Text("approximate", "none") == "tanh") {
    const ValueId cube = out.Emit("Mul", {x, out.Emit("Mul", {x, x})});
    const ValueId inner = Plus(out, x, Scaled(out, cube, 0.044715));
    curve = out.Emit("Tanh", {Scaled(out, inner, std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = out.Emit("Erf", {out.Emit("Div", {x, out.Float(std::numbers::sqrt2_v<float>)})});
  }
  return Scaled(out, out.Emit("Mul", {x, Plus(out, curve, out.Float(1))}), 0.5);
}

ValueId RmsNorm(Definer& out, const Node& node) {
  const ValueId x = node.inputs[0];
  if (node.Int("axis", -1) != -1) throw DataError("only a norm of the last axis can be written");
  const ValueId square = out.Emit("Pow", {x, out.Float(2)});
  const ValueId mean = out.Emit("ReduceMean", {square, out.Ints({-1})});
  const ValueId root = out.Emit("Sqrt", {Plus(out, mean, out.Float(node.Float("epsilon", 1e-5f)))});
  return out.Emit("Mul", {out.Emit("Div", {x, root}), node.Needed(1)});
}

// Before opset 18, all but ReduceSum take their axes as an attribute.
ValueId OlderReduction(Definer& out, const Node& node) {
  const std::optional<Shape> elements = out[node.inputs[1]].Ints();
  const std::optional<Sizes> axes = elements ? Concrete(*elements) : std::nullopt;
  if (!axes) throw DataError("before opset 18, its axes must be constant");
  return out.Emit(
      node.type, {node.inputs[0]},
      {{"axes", Ints(axes->begin(), axes->end())}, {"keepdims", node.Int("keepdims", 1)}});
}

ValueId Linear(Definer& out, const Node& node) {
  const ValueId weights = Transposed(out, node.Needed(kLinearWeights), {1, 0});
  ValueId y =
      Plus(out, out.Emit("MatMul", {node.inputs[kLinearRows], weights}), node.input(kLinearBias));
  if (const std::string name = node.Text("activation", ""); name == "GeluTanh") {
    y = out.Emit("Gelu", {y}, {{"approximate", "tanh"}});
  } else if (!name.empty()) {
    y = out.Emit(name, {y});
  }
  if (node.input(kLinearFactor) != kNoValue) y = out.Emit("Mul", {y, node.input(kLinearFactor)});
  return Plus(out, y, node.input(kLinearResidual));
}

ValueId Rotary(Definer& out, const Node& node) {
  const std::string pairing = node.Text("pairing", "halves");
  const int64_t angles = out[node.inputs[1]].shape[2].value();
  const int64_t size = pairing == "halves" ? angles : 2 * angles;
  const Ints span = node.Ints("span").value_or(Ints());
  const int64_t width = span.empty() ? out[node.inputs[0]].shape[2].value() : span[1] - span[0];
  ValueId x = span.empty() ? node.inputs[0] : Sliced(out, node.inputs[0], 2, span[0], span[1]);
  x = SplitHeads(out, x, width / size, size);

  // Each element's angle, and the other element of its pair, with a sign.
  Ints angle_of(size);
  Ints partner_of(size);
  std::vector<float> signs(size);
  for (int64_t i = 0; i < size; ++i) {
    angle_of[i] = pairing == "neighbours" ? i / 2 : i % angles;
    partner_of[i] = i ^ 1;
    signs[i] = i % 2 == 0 ? -1 : 1;
  }
  const auto table = [&](ValueId id) {
    if (size != angles) id = out.Emit("Gather", {id, out.Ints(angle_of)}, {{"axis", 2}});
    return Unsqueezed(out, id, {1});
  };
  ValueId turned = kNoValue;
  if (pairing == "neighbours") {
    turned = out.Emit("Gather", {x, out.Ints(partner_of)}, {{"axis", 3}});
    turned = out.Emit("Mul", {turned, out.Constant(MakeTensor<float>({size}, signs))});
  } else {
    const ValueId second = out.Emit("Neg", {Sliced(out, x, 3, size / 2, size)});
    turned = out.Emit("Concat", {second, Sliced(out, x, 3, 0, size / 2)}, {{"axis", 3}});
  }
  const ValueId straight = out.Emit("Mul", {x, table(node.inputs[1])});
  return JoinHeads(out, Plus(out, straight, out.Emit("Mul", {turned, table(node.inputs[2])})),
                   width);
}

// The bias inside the band, and minus infinity outside it.
ValueId BandedBias(Definer& out, const Node& node, const kernels::Band& band) {
  ValueId inside = kNoValue;
  const auto limit = [&](const char* comparison, int64_t distance) {
    if (std::abs(distance) >= kernels::Band::kUnlimited) return;
    const ValueId holds =
        out.Emit(comparison, {Distances(out, node.inputs[0], node.inputs[1]), out.Int(distance)});
    inside = inside == kNoValue ? holds : out.Emit("And", {inside, holds});
  };
  limit("LessOrEqual", band.before);
  limit("GreaterOrEqual", -band.after);
  const ValueId bias = node.input(3);
  if (inside == kNoValue) return bias;
  return out.Emit("Where", {inside, bias == kNoValue ? out.Float(0) : bias, out.Float(-INFINITY)});
}

ValueId Attention(Definer& out, const Node& node) {
  const AttentionSettings settings = AttentionSettings::From(node);
  const auto heads = [&](size_t input, int64_t count, int64_t size) {
    const ValueId joined = node.inputs[input];
    const int64_t first = settings.first_columns[input];
    const bool is_whole = out[joined].shape[2] == count * size;
    const ValueId own = is_whole ? joined : Sliced(out, joined, 2, first, first + count * size);
    const ValueId split = SplitHeads(out, own, count, size);
    if (count == settings.heads) return split;
    const ValueId repeated = out.Emit(
        "Expand", {Unsqueezed(out, split, {2}), out.Ints({1, 1, settings.heads / count, 1, 1})});
    const ValueId batch = SizeOf(out, joined, 0);
    const ValueId length = SizeOf(out, joined, 1);
    return out.Emit("Reshape", {repeated, SizeList(out, {batch, kNoValue, length, kNoValue},
                                                   {settings.heads, size})});
  };
  const ValueId queries = heads(0, settings.heads, settings.key_size);
  const ValueId keys =
      Transposed(out, heads(1, settings.key_heads, settings.key_size), {0, 1, 3, 2});
  const ValueId values = heads(2, settings.key_heads, settings.value_size);
  ValueId scores = Scaled(out, out.Emit("MatMul", {queries, keys}), settings.scale);
  scores = Plus(out, scores, BandedBias(out, node, settings.band));

  const ValueId sinks = node.input(4);
  if (sinks != kNoValue) {
    const ValueId batch = SizeOf(out, node.inputs[0], 0);
    const ValueId length = SizeOf(out, node.inputs[0], 1);
    const ValueId shape = SizeList(out, {batch, kNoValue, length, kNoValue}, {settings.heads, 1});
    const ValueId column = out.Emit("Expand", {Reshaped(out, sinks, {1, -1, 1, 1}), shape});
    scores = out.Emit("Concat", {scores, column}, {{"axis", 3}});
  }
  ValueId weights = out.Emit("Softmax", {scores}, {{"axis", -1}});
  if (sinks != kNoValue) weights = Sliced(out, weights, 3, 0, -1);
  if (settings.zero_if_blind) {
    weights = out.Emit("Where", {out.Emit("IsNaN", {weights}), out.Float(0), weights});
  }
  return JoinHeads(out, out.Emit("MatMul", {weights, values}),
                   settings.heads * settings.value_size);
}

ValueId DistanceBias(Definer& out, const Node& node) {
  const ValueId zero = out.Int(out[node.inputs[1]].shape[1].value() / 2);
  const ValueId entries = out.Emit("Sub", {zero, Distances(out, node.inputs[0], node.inputs[0])});
  return Unsqueezed(out, out.Emit("Gather", {node.inputs[1], entries}, {{"axis", 1}}), {0});
}

ValueId DisentangledBias(Definer& out, const Node& node) {
  const int64_t heads = node.Int("heads");
  const int64_t size = out[node.inputs[0]].shape[2].value() / heads;
  const ValueId zero = out.Int(static_cast<int64_t>(out[node.inputs[2]].count() / 2));
  const ValueId entries = Plus(out, Distances(out, node.inputs[0], node.inputs[1]), zero);
  const ValueId rows = out.Emit("Gather", {node.inputs[2], entries});
  const ValueId batch = SizeOf(out, node.inputs[0], 0);
  const ValueId stack = SizeList(out, {batch, kNoValue, kNoValue, kNoValue}, {heads, 1, 1});
  // Each token's product with all positions, of which each other token picks one.
  const auto picked = [&](size_t side, ValueId choices) {
    const ValueId positions = Reshaped(out, node.inputs[3 + side], {0, heads, size});
    const ValueId tokens = SplitHeads(out, node.inputs[side], heads, size);
    const ValueId all = out.Emit("MatMul", {tokens, Transposed(out, positions, {1, 2, 0})});
    return out.Emit("GatherElements", {all, out.Emit("Expand", {choices, stack})}, {{"axis", 3}});
  };
  ValueId sum = node.input(3) != kNoValue ? picked(0, rows) : kNoValue;
  if (node.input(4) != kNoValue) {
    sum = Plus(out, sum, Transposed(out, picked(1, Transposed(out, rows, {1, 0})), {0, 1, 3, 2}));
  }
  return Scaled(out, sum, node.Float("scale"));
}

// Each row's weight for each expert, as [rows, experts]: 0 for those that are not chosen.
ValueId Routing(Definer& out, const Node& node, int64_t experts) {
  const ValueId logits = Reshaped(out, node.Needed(kExpertsLogits), {-1, experts});
  const auto best =
      out.Add({"TopK", {logits, out.Ints({node.Int("chosen")})}, std::vector<ValueId>(2)});
  const Attributes last_axis{{"axis", 1}};
  const ValueId weights =
      node.Int("renormalise", 1) != 0
          ? out.Emit("Softmax", {best[0]}, last_axis)
          : out.Emit("GatherElements", {out.Emit("Softmax", {logits}), best[1]}, last_axis);
  // IREE 3.14 gets ScatterElements wrong here: it writes into zeros that the layers share.
  const ValueId all = UpTo(out, out.Int(experts));
  const ValueId is_chosen = out.Emit("Equal", {Unsqueezed(out, best[1], {2}), all});
  const ValueId spread =
      out.Emit("Where", {is_chosen, Unsqueezed(out, weights, {2}), out.Float(0)});
  return out.Emit("ReduceSum", {spread, out.Ints({1})}, {{"keepdims", 0}});
}

// Every expert runs on every row, so that no shape depends on the data.
ValueId Experts(Definer& out, const Node& node) {
  if (node.Int("bits", 0) != 0) throw DataError("quantised experts have no standard form");
  const bool is_transposed = node.Int("transposed", 0) != 0;
  const Shape up = out[node.Needed(kExpertsUp)].shape;
  const int64_t experts = up[0].value();
  const int64_t channels = up[is_transposed ? 1 : 2].value();
  const int64_t inner = up[is_transposed ? 2 : 1].value() / 2;
  const auto product = [&](ValueId x, size_t which) {
    const ValueId stored = node.Needed(kExpertsUp + which);
    const ValueId bias = node.input(kExpertsUpBias + which);
    const ValueId y =
        out.Emit("MatMul", {x, is_transposed ? stored : Transposed(out, stored, {0, 2, 1})});
    return bias == kNoValue ? y : Plus(out, y, Reshaped(out, bias, {experts, 1, -1}));
  };
  const ValueId both = product(Reshaped(out, node.inputs[kExpertsRows], {-1, channels}), 0);
  const auto half = [&](int64_t which) {
    return node.Int("interleaved", 0) != 0
               ? Sliced(out, both, 2, which, 2 * inner, 2)
               : Sliced(out, both, 2, which * inner, (which + 1) * inner);
  };
  const float limit = node.Float("limit", INFINITY);
  const ValueId gate = out.Emit("Min", {half(0), out.Float(limit)});
  const ValueId linear = out.Emit("Clip", {half(1), out.Float(-limit), out.Float(limit)});
  const ValueId opening = out.Emit("Sigmoid", {Scaled(out, gate, node.Float("alpha", 1))});
  const ValueId shifted = Plus(out, linear, out.Float(node.Float("beta", 0)));
  const ValueId results = product(out.Emit("Mul", {shifted, out.Emit("Mul", {gate, opening})}), 1);

  const ValueId weights =
      Unsqueezed(out, Transposed(out, Routing(out, node, experts), {1, 0}), {2});
  const ValueId mixed = out.Emit("ReduceSum", {out.Emit("Mul", {results, weights}), out.Ints({0})},
                                 {{"keepdims", 0}});
  return out.Emit("Reshape", {mixed, out.Emit("Shape", {node.inputs[kExpertsRows]})});
}

struct Definition {
  std::string_view type;
  ValueId (*write)(Definer&, const Node&);
  int standard_from = INT32_MAX;
};

constexpr auto kDefinitions = std::to_array<Definition>({
    {"Gelu", Gelu, 20},
    {"RMSNormalization", RmsNorm, 23},
    {"ingot.Attention", Attention},
    {"ingot.DisentangledBias", DisentangledBias},
    {"ingot.DistanceBias", DistanceBias},
    {"ingot.Experts", Experts},
    {"ingot.Linear", Linear},
    {"ingot.Rotary", Rotary},
    {"ingot.Silu", Silu},
});

}  // namespace

ValueId Define(Definer& out, const Node& node) {
  if (out.opset() < 18 && node.type.starts_with("Reduce") && node.type != "ReduceSum" &&
      node.input(1) != kNoValue) {
    return OlderReduction(out, node);
  }
  const auto* definition = std::ranges::find(kDefinitions, node.type, &Definition::type);
  if (definition == kDefinitions.end() || out.opset() >= definition->standard_from) return kNoValue;
  return definition->write(out, node);
}

}  // namespace ingot
