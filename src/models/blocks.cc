#include "models/blocks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/tensors.h"

namespace ingot {
namespace {

const Attributes kToFloat{{"to", static_cast<int64_t>(DType::kFloat32)}};

}  // namespace

ValueId Blocks::Input(const std::string& name) {
  const auto found = std::ranges::find(graph_.inputs, name, &Graph::Port::name);
  if (found != graph_.inputs.end()) return found->value;
  return graph_.AddInput(name, DType::kInt64, token_shape_);
}

ValueId Blocks::Named(const std::string& module, ValueId newest) {
  graph_.nodes.back().name = module;
  return newest;
}

ValueId Blocks::RowMask() {
  return graph_.Emit("Unsqueeze", {graph_.Emit("Cast", {Mask()}, kToFloat), graph_.Ints({2})});
}

ValueId Blocks::KeyBias() {
  const ValueId hidden = graph_.Emit("Equal", {Mask(), graph_.Int(0)});
  const ValueId lowest = graph_.Float(std::numeric_limits<float>::lowest());
  return graph_.Emit(
      "Unsqueeze", {graph_.Emit("Where", {hidden, lowest, graph_.Float(0)}), graph_.Ints({1, 2})});
}

ValueId Blocks::ForThisLength(ValueId table) {
  const ValueId length = graph_.Emit("Shape", {Ids()}, {{"start", 1}});
  return graph_.Emit("Slice", {table, graph_.Ints({0}), length, graph_.Ints({1})});
}

ValueId Blocks::Positions() {
  const ValueId all =
      graph_.Emit("Range", {graph_.Int(0), graph_.Int(most_tokens_), graph_.Int(1)});
  return ForThisLength(graph_.Emit("Unsqueeze", {all, graph_.Ints({0})}));
}

ValueId Blocks::PositionsPastPadding(int64_t padding) {
  const ValueId is_padding = graph_.Emit("Equal", {Ids(), graph_.Int(padding)});
  const ValueId counts = graph_.Emit("Where", {is_padding, graph_.Int(0), graph_.Int(1)});
  return Add(Multiply(graph_.Emit("CumSum", {counts, graph_.Int(1)}), counts), graph_.Int(padding));
}

// The angles are rounded to float as the reference rounds them, which shows at far positions.
Angles Blocks::RotaryAngles(int64_t head_size, float base) {
  constexpr int64_t kLargestHead = 1024;
  if (head_size < 2 || head_size % 2 != 0 || head_size > kLargestHead || !(base > 0)) {
    throw DataError("heads of size {} cannot be rotated with the base {}", head_size, base);
  }
  const int64_t half = head_size / 2;
  std::vector<float> speeds(half);
  for (int64_t i = 0; i < half; ++i) {
    speeds[i] = 1 / std::pow(base, static_cast<float>(i) / static_cast<float>(half));
  }
  std::vector<float> cosines(most_tokens_ * head_size);
  std::vector<float> sines(cosines.size());
  for (int64_t position = 0; position < most_tokens_; ++position) {
    for (int64_t i = 0, at = position * head_size; i < half; ++i, ++at) {
      const float angle = static_cast<float>(position) * speeds[i];
      cosines[at] = cosines[at + half] = std::cos(angle);
      sines[at] = sines[at + half] = std::sin(angle);
    }
  }
  const auto table = [&](const std::vector<float>& values) {
    return ForThisLength(graph_.Constant(MakeTensor<float>({1, most_tokens_, head_size}, values)));
  };
  return {table(cosines), table(sines)};
}

// In double precision, so that a score depends only on distance however far into a window it lies.
Angles Blocks::NeighbourAngles(const RotarySpeeds& speeds) {
  const auto table = [&](const auto& wave) {
    Tensor values(DType::kFloat32, {1, most_tokens_, std::ssize(speeds.radians_per_token)});
    auto* value = reinterpret_cast<float*>(values.mutable_data());
    for (int64_t position = 0; position < most_tokens_; ++position) {
      for (const double speed : speeds.radians_per_token) {
        *value++ = static_cast<float>(speeds.gain * wave(static_cast<double>(position) * speed));
      }
    }
    return ForThisLength(graph_.Constant(std::move(values)));
  };
  return {table([](double angle) { return std::cos(angle); }),
          table([](double angle) { return std::sin(angle); }), true};
}

ValueId Blocks::Weight(const std::string& module) {
  const bool is_early = checkpoint_.Has(module + ".gamma");
  return Floats(module + (is_early ? ".gamma" : ".weight"));
}

ValueId Blocks::BiasIfAny(const std::string& module) {
  for (const std::string& name : {module + ".bias", module + ".beta"}) {
    if (checkpoint_.Has(name)) return Floats(name);
  }
  return kNoValue;
}

// The table is often most of a model, so it keeps its stored type and only its rows are widened.
ValueId Blocks::Embedding(const std::string& module, ValueId indices) {
  const ValueId table = Stored(module + ".weight");
  return graph_.Emit("Cast", {Named(module, graph_.Emit("Gather", {table, indices}))}, kToFloat);
}

ValueId Blocks::Linear(const std::string& module, ValueId x) {
  return Named(module, graph_.Emit("ingot.Linear", {x, Weight(module), BiasIfAny(module)}));
}

ValueId Blocks::LinearPart(const std::string& module, ValueId x, int64_t first, int64_t end) {
  const ValueId bias = BiasIfAny(module);
  return Named(module, graph_.Emit("ingot.Linear",
                                   {x, Slice(Weight(module), 0, first, end),
                                    bias == kNoValue ? kNoValue : Slice(bias, 0, first, end)}));
}

ValueId Blocks::Dense(const std::string& module, const std::string& activation, ValueId x) {
  return Activation(activation, Linear(module, x));
}

ValueId Blocks::LayerNorm(const std::string& module, ValueId x, float epsilon) {
  return Named(module, graph_.Emit("LayerNormalization", {x, Weight(module), BiasIfAny(module)},
                                   {{"epsilon", epsilon}}));
}

ValueId Blocks::RmsNorm(const std::string& module, ValueId x, float epsilon) {
  return Named(module,
               graph_.Emit("RMSNormalization", {x, Weight(module)}, {{"epsilon", epsilon}}));
}

ValueId Blocks::Activation(const std::string& name, ValueId x) {
  if (name == "gelu" || name == "gelu_python") return graph_.Emit("Gelu", {x});
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") {
    return graph_.Emit("Gelu", {x}, {{"approximate", "tanh"}});
  }
  if (name == "relu") return graph_.Emit("Relu", {x});
  if (name == "silu" || name == "swish") return graph_.Emit("ingot.Silu", {x});
  if (name == "sigmoid") return graph_.Emit("Sigmoid", {x});
  if (name == "tanh") return graph_.Emit("Tanh", {x});
  if (name == "linear" || name == "identity") return x;
  throw DataError("the activation {:?} is not supported", name);
}

ValueId Blocks::Rotate(ValueId x, const Angles& angles) {
  return graph_.Emit("ingot.Rotary", {x, angles.cosines, angles.sines},
                     angles.turn_neighbours ? Attributes{{"pairing", "neighbours"}} : Attributes());
}

ValueId Blocks::Attend(const AttentionSettings& settings, ValueId queries, ValueId keys,
                       ValueId values, ValueId bias, ValueId sinks) {
  std::vector inputs{queries, keys, values, bias};
  if (sinks != kNoValue) inputs.push_back(sinks);
  return graph_.Emit("ingot.Attention", inputs, settings.ToAttributes());
}

ValueId Blocks::AttendJoined(const std::string& module, AttentionSettings settings, ValueId x,
                             const Angles& angles, ValueId bias) {
  const int64_t width = settings.heads * settings.key_size;
  const ValueId turned = Rotate(LinearPart(module, x, 0, 2 * width), angles);
  settings.first_columns = {0, width, 0};
  return Attend(settings, turned, turned, LinearPart(module, x, 2 * width, 3 * width), bias);
}

ValueId Blocks::Vocabulary(const std::string& decoder, const std::string& embeddings,
                           const std::string& owner, ValueId x) {
  const ValueId weights = Weight(checkpoint_.Has(decoder + ".weight") ? decoder : embeddings);
  const ValueId bias = BiasIfAny(checkpoint_.Has(decoder + ".bias") ? decoder : owner);
  return Named(decoder, graph_.Emit("ingot.Linear", {x, weights, bias}));
}

ValueId Blocks::Slice(ValueId x, int64_t axis, int64_t first, int64_t end) {
  return graph_.Emit("Slice", {x, graph_.Ints({first}), graph_.Ints({end}), graph_.Ints({axis})});
}

ValueId Blocks::MeanRow(ValueId x) {
  const auto sum = [&](ValueId rows) {
    return graph_.Emit("ReduceSum", {rows, graph_.Ints({1})}, {{"keepdims", 0}});
  };
  const ValueId mask = RowMask();
  return graph_.Emit("Div", {sum(Multiply(x, mask)), sum(mask)});
}

AttentionSettings Heads(int64_t count, int64_t size) {
  return {count, count, size, size, 1 / std::sqrt(static_cast<float>(size))};
}

}  // namespace ingot
