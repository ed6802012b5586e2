// A bidirectional mixture of experts, whose attention has a band, shared key heads and sinks.

#include "base/error.h"
#include "models/family_list.h"
#include "models/rotary_speeds.h"

namespace ingot {
namespace {

ValueId Experts(Blocks& b, const Config& config, const std::string& module, ValueId x) {
  const std::string experts = module + "experts.";
  return b.graph().Emit("ingot.Experts",
                        {x, b.Linear(module + "router", x), b.Stored(experts + "gate_up_proj"),
                         b.Stored(experts + "down_proj"), b.Floats(experts + "gate_up_proj_bias"),
                         b.Floats(experts + "down_proj_bias")},
                        {{"chosen", config.Size("num_experts_per_tok", 4)},
                         {"renormalise", 1},
                         {"transposed", 1},
                         {"alpha", config.Float("swiglu_alpha", 1.702f)},
                         {"beta", 1.0f},
                         {"limit", config.Float("swiglu_limit", 7)}});
}

}  // namespace

ValueId PrivacyFilter(Blocks& b, const Config& config, Head head) {
  if (head != Head::kToken && head != Head::kNone) {
    throw DataError("this family is supported only for token-classification and its states");
  }
  const std::string root = b.Root("model");
  const float epsilon = config.Float("rms_norm_eps", 1e-5f);
  AttentionSettings attention =
      Heads(config.Size("num_attention_heads"), config.Size("head_dim", 64));
  attention.key_heads = config.Size("num_key_value_heads", attention.heads);
  attention.band.before = attention.band.after = config.Size("sliding_window", 128);
  const Angles angles = b.NeighbourAngles(RotarySpeeds::From(config, attention.key_size));
  const ValueId bias = b.KeyBias();

  ValueId x = b.Embedding(root + "embed_tokens", b.Ids());
  for (int64_t index = 0; index < config.Size("num_hidden_layers"); ++index) {
    const std::string layer = fmt::format("{}layers.{}.", root, index);
    ValueId y = b.RmsNorm(layer + "input_layernorm", x, epsilon);
    const ValueId queries = b.Rotate(b.Linear(layer + "self_attn.q_proj", y), angles);
    const ValueId keys = b.Rotate(b.Linear(layer + "self_attn.k_proj", y), angles);
    const ValueId values = b.Linear(layer + "self_attn.v_proj", y);
    y = b.Attend(attention, queries, keys, values, bias, b.Floats(layer + "self_attn.sinks"));
    x = b.Add(b.Linear(layer + "self_attn.o_proj", y), x);

    y = b.RmsNorm(layer + "post_attention_layernorm", x, epsilon);
    x = b.Add(Experts(b, config, layer + "mlp.", y), x);
  }
  x = b.RmsNorm(root + "norm", x, epsilon);
  return head == Head::kToken ? b.Linear("score", x) : x;
}

}  // namespace ingot
