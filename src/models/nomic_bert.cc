#include "base/error.h"
#include "models/family_list.h"

namespace ingot {

// Published configs use transformers' keys, the original code's, or both.
ValueId NomicBert(Blocks& b, const Config& config, Head head) {
  if (config.Flag("prenorm", false) || config.Flag("rotary_emb_interleaved", false) ||
      config.Flag("causal", false) || config.Float("rotary_emb_fraction", 1) != 1 ||
      config.Int("moe_every_n_layers", 0) > 0 ||
      config.Text("activation_function", "swiglu") != "swiglu") {
    throw DataError("NomicBERT is supported only with SwiGLU, whole rotary heads and no experts");
  }
  const std::string root = b.Root("nomic_bert") + b.Root("bert");
  const int64_t layers = config.Size("num_hidden_layers", config.Int("n_layer", 12));
  const int64_t heads = config.Size("num_attention_heads", config.Int("n_head", 12));
  const int64_t hidden = config.Size("hidden_size", config.Int("n_embd", 768));
  const float epsilon = config.Float("layer_norm_eps", config.Float("layer_norm_epsilon", 1e-12f));
  const std::string activation = config.Text("hidden_act", "silu");
  const AttentionSettings attention = Heads(heads, config.Size("head_dim", hidden / heads));
  const Angles angles =
      b.RotaryAngles(attention.key_size,
                     RotaryBase(config, config.Child("rope_parameters"),
                                config.Float("rope_theta", config.Float("rotary_emb_base", 1000))));
  const ValueId bias = b.KeyBias();

  const std::string words = root + "embeddings.word_embeddings";
  ValueId x = b.Embedding(words, b.Ids());
  x = b.Add(x, b.Embedding(root + "embeddings.token_type_embeddings", b.Types()));
  x = b.LayerNorm(root + "emb_ln", x, epsilon);
  for (int64_t index = 0; index < layers; ++index) {
    const std::string layer = fmt::format("{}encoder.layers.{}.", root, index);
    ValueId y = b.AttendJoined(layer + "attn.Wqkv", attention, x, angles, bias);
    x = b.LayerNorm(layer + "norm1", b.Add(b.Linear(layer + "attn.out_proj", y), x), epsilon);
    y = b.Dense(layer + "mlp.fc12", activation, x);
    y = b.Multiply(y, b.Linear(layer + "mlp.fc11", x));
    x = b.LayerNorm(layer + "norm2", b.Add(b.Linear(layer + "mlp.fc2", y), x), epsilon);
  }

  if (head == Head::kSequence) {
    return b.Linear("classifier", b.Dense(root + "pooler.dense", "tanh", b.FirstRow(x)));
  }
  if (head != Head::kWords) return CommonHead(b, head, x);
  x = b.Dense("cls.predictions.transform.dense", activation, x);
  x = b.LayerNorm("cls.predictions.transform.layer_norm", x, epsilon);
  return b.Vocabulary("cls.predictions.decoder", words, "cls.predictions", x);
}

}  // namespace ingot
