#include "base/error.h"
#include "models/family_list.h"

namespace ingot {
namespace {

bool IsLocal(const Config& config, int64_t layer) {
  const std::vector<std::string> types = config.Texts("layer_types");
  if (layer < std::ssize(types)) return types[layer] == "sliding_attention";
  return layer % config.Size("global_attn_every_n_layers", 3) != 0;
}

ValueId Encode(Blocks& b, const Config& config, const std::string& root, float epsilon) {
  const int64_t heads = config.Size("num_attention_heads");
  const int64_t wide = config.Size("intermediate_size");
  const AttentionSettings global = Heads(heads, config.Size("hidden_size") / heads);
  AttentionSettings local = global;
  local.band.before = local.band.after = config.Size("local_attention", 128) / 2;
  const auto angles = [&](std::string_view kind, float base) {
    const Config parameters = config.Child("rope_parameters").Child(kind);
    return b.RotaryAngles(global.key_size, RotaryBase(config, parameters, base));
  };
  const Angles global_angles = angles("full_attention", config.Float("global_rope_theta", 160000));
  const Angles local_angles = angles("sliding_attention", config.Float("local_rope_theta", 10000));
  const ValueId bias = b.KeyBias();

  ValueId x = b.Embedding(root + "embeddings.tok_embeddings", b.Ids());
  x = b.LayerNorm(root + "embeddings.norm", x, epsilon);
  for (int64_t index = 0; index < config.Size("num_hidden_layers"); ++index) {
    const std::string layer = fmt::format("{}layers.{}.", root, index);
    const bool is_local = IsLocal(config, index);
    ValueId y = index == 0 ? x : b.LayerNorm(layer + "attn_norm", x, epsilon);
    y = b.AttendJoined(layer + "attn.Wqkv", is_local ? local : global, y,
                       is_local ? local_angles : global_angles, bias);
    x = b.Add(b.Linear(layer + "attn.Wo", y), x);

    y = b.LayerNorm(layer + "mlp_norm", x, epsilon);
    const ValueId gate = b.Activation(config.Text("hidden_activation", "gelu"),
                                      b.LinearPart(layer + "mlp.Wi", y, 0, wide));
    y = b.Multiply(gate, b.LinearPart(layer + "mlp.Wi", y, wide, 2 * wide));
    x = b.Add(b.Linear(layer + "mlp.Wo", y), x);
  }
  return b.LayerNorm(root + "final_norm", x, epsilon);
}

}  // namespace

ValueId ModernBert(Blocks& b, const Config& config, Head head) {
  const std::string root = b.Root("model");
  const float epsilon = config.Float("norm_eps", 1e-5f);
  ValueId x = Encode(b, config, root, epsilon);
  if (head == Head::kNone) return x;

  if (head == Head::kSequence) {
    const std::string pooling = config.Text("classifier_pooling", "cls");
    if (pooling != "cls" && pooling != "mean") {
      throw DataError("the classifier_pooling {:?} is not supported", pooling);
    }
    x = pooling == "cls" ? b.FirstRow(x) : b.MeanRow(x);
  }
  x = b.Dense("head.dense", config.Text("classifier_activation", "gelu"), x);
  x = b.LayerNorm("head.norm", x, epsilon);
  if (head != Head::kWords) return b.Linear("classifier", x);
  return b.Vocabulary("decoder", root + "embeddings.tok_embeddings", "decoder", x);
}

}  // namespace ingot
