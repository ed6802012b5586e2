#include "models/blocks.h"

#include <limits>

namespace ingot {

Blocks::Blocks(const Json& config, const Checkpoint& checkpoint)
    : config_(config), checkpoint_(checkpoint) {}

std::string Blocks::PrefixOf(const std::string& tensor, const std::string& prefix) const {
  return checkpoint_.Has(prefix + tensor) ? prefix : "";
}

ValueId Blocks::TokenInput(const std::string& name) {
  return graph_.AddInput(name, DType::kInt64, token_shape_);
}

ValueId Blocks::Positions(ValueId tokens, int64_t most) {
  const ValueId all = graph_.Emit("Range", {graph_.Int(0), graph_.Int(most), graph_.Int(1)});
  const ValueId length = graph_.Emit("Shape", {tokens}, {{"start", 1}});
  return graph_.Emit("Slice", {graph_.Emit("Unsqueeze", {all, graph_.Ints({0})}), graph_.Ints({0}),
                               length, graph_.Ints({1})});
}

ValueId Blocks::KeyBias(ValueId mask) {
  const ValueId hidden = graph_.Emit("Equal", {mask, graph_.Int(0)});
  const ValueId lowest = graph_.Float(std::numeric_limits<float>::lowest());
  return graph_.Emit(
      "Unsqueeze", {graph_.Emit("Where", {hidden, lowest, graph_.Float(0)}), graph_.Ints({1, 2})});
}

ValueId Blocks::Embedding(const std::string& module, ValueId indices) {
  return graph_.Emit("Gather", {Weight(module), indices});
}

ValueId Blocks::Linear(const std::string& module, ValueId x) {
  return graph_.Emit("ingot.Linear", {x, Weight(module), BiasIfAny(module)});
}

ValueId Blocks::LayerNorm(const std::string& module, ValueId x, float epsilon) {
  return graph_.Emit("LayerNormalization", {x, Weight(module), BiasIfAny(module)},
                     {{"epsilon", epsilon}});
}

ValueId Blocks::Activation(const std::string& name, ValueId x) {
  if (name == "gelu") return graph_.Emit("Gelu", {x});
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") {
    return graph_.Emit("Gelu", {x}, {{"approximate", "tanh"}});
  }
  if (name == "relu") return graph_.Emit("Relu", {x});
  if (name == "silu" || name == "swish") return graph_.Emit("ingot.Silu", {x});
  if (name == "tanh") return graph_.Emit("Tanh", {x});
  throw DataError("the activation {:?} is not supported", name);
}

ValueId Blocks::Weight(const std::string& module) {
  const bool is_early = checkpoint_.Has(module + ".gamma");
  return graph_.Constant(checkpoint_.Floats(module + (is_early ? ".gamma" : ".weight")));
}

ValueId Blocks::BiasIfAny(const std::string& module) {
  for (const char* suffix : {".bias", ".beta"}) {
    if (checkpoint_.Has(module + suffix))
      return graph_.Constant(checkpoint_.Floats(module + suffix));
  }
  return kNoValue;
}

}  // namespace ingot
