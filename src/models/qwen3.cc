#include "base/error.h"
#include "models/family_list.h"

namespace ingot {

ValueId Qwen3(Blocks& b, const Config& config, Head head) {
  if (head != Head::kNone) throw DataError("Qwen3 is supported only for feature-extraction");
  if (config.Flag("use_sliding_window", false) || !config.Flag("is_causal", true)) {
    throw DataError("Qwen3 is supported only with full causal attention");
  }
  const std::string root = b.Root("model");
  const float epsilon = config.Float("rms_norm_eps", 1e-6f);
  AttentionSettings attention =
      Heads(config.Size("num_attention_heads"), config.Size("head_dim", 128));
  attention.key_heads = config.Size("num_key_value_heads", attention.heads);
  attention.band.after = 0;
  const Angles angles = b.RotaryAngles(
      attention.key_size,
      RotaryBase(config, config.Child("rope_parameters"), config.Float("rope_theta", 10000)));
  const ValueId bias = b.KeyBias();

  // Each head is normalised on its own, then rotated.
  const auto heads = [&](const std::string& name, int64_t count, ValueId x) {
    Graph& graph = b.graph();
    x = b.Linear(name + "_proj", x);
    x = graph.Emit("Reshape", {x, graph.Ints({0, 0, count, attention.key_size})});
    x = b.RmsNorm(name + "_norm", x, epsilon);
    x = graph.Emit("Reshape", {x, graph.Ints({0, 0, count * attention.key_size})});
    return b.Rotate(x, angles);
  };

  ValueId x = b.Embedding(root + "embed_tokens", b.Ids());
  for (int64_t index = 0; index < config.Size("num_hidden_layers"); ++index) {
    const std::string layer = fmt::format("{}layers.{}.", root, index);
    ValueId y = b.RmsNorm(layer + "input_layernorm", x, epsilon);
    const ValueId queries = heads(layer + "self_attn.q", attention.heads, y);
    const ValueId keys = heads(layer + "self_attn.k", attention.key_heads, y);
    y = b.Attend(attention, queries, keys, b.Linear(layer + "self_attn.v_proj", y), bias);
    x = b.Add(b.Linear(layer + "self_attn.o_proj", y), x);

    y = b.RmsNorm(layer + "post_attention_layernorm", x, epsilon);
    const ValueId gate = b.Dense(layer + "mlp.gate_proj", config.Text("hidden_act", "silu"), y);
    y = b.Multiply(gate, b.Linear(layer + "mlp.up_proj", y));
    x = b.Add(b.Linear(layer + "mlp.down_proj", y), x);
  }
  return b.RmsNorm(root + "norm", x, epsilon);
}

}  // namespace ingot
