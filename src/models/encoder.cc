#include "models/encoder.h"

#include "base/error.h"

namespace ingot {

Encoder Encoder::From(const Config& config, std::string root, float default_epsilon) {
  if (config.Text("position_embedding_type", "absolute") != "absolute" ||
      config.Flag("is_decoder", false)) {
    throw DataError("this family is supported only as an encoder with absolute positions");
  }
  const int64_t heads = config.Size("num_attention_heads");
  return {.root = std::move(root),
          .layers = config.Size("num_hidden_layers"),
          .attention =
              Heads(heads, config.Size("attention_head_size", config.Size("hidden_size") / heads)),
          .activation = config.Text("hidden_act", "gelu"),
          .epsilon = config.Float("layer_norm_eps", default_epsilon)};
}

ValueId Encoder::Embeddings(Blocks& b, ValueId positions, ValueId types) const {
  ValueId x = b.Embedding(Words(), b.Ids());
  if (types != kNoValue) {
    x = b.Add(x, b.Embedding(root + "embeddings.token_type_embeddings", types));
  }
  if (positions != kNoValue) {
    x = b.Add(x, b.Embedding(root + "embeddings.position_embeddings", positions));
  }
  return x;
}

ValueId Encoder::EmbeddingNorm(Blocks& b, ValueId x) const {
  return b.LayerNorm(root + "embeddings.LayerNorm", x, epsilon);
}

ValueId Encoder::Layer(Blocks& b, int64_t index, ValueId x, ValueId bias) const {
  const std::string layer = fmt::format("{}{}.{}.", root, modules.layers, index);
  const ValueId queries = b.Linear(layer + modules.query, x);
  const ValueId keys = b.Linear(layer + modules.key, x);
  const ValueId values = b.Linear(layer + modules.value, x);
  if (own_bias) bias = b.Add(own_bias(layer, queries, keys), bias);
  x = b.Add(b.Linear(layer + modules.mix, b.Attend(attention, queries, keys, values, bias)), x);
  x = b.LayerNorm(layer + modules.attention_norm, x, epsilon);
  x = b.Add(b.Linear(layer + modules.narrow, b.Dense(layer + modules.widen, activation, x)), x);
  return b.LayerNorm(layer + modules.output_norm, x, epsilon);
}

ValueId Encoder::Layers(Blocks& b, ValueId x, ValueId bias) const {
  for (int64_t index = 0; index < layers; ++index) x = Layer(b, index, x, bias);
  return x;
}

ValueId Encoder::Predictions(Blocks& b, ValueId x) const {
  x = b.Dense("cls.predictions.transform.dense", activation, x);
  x = b.LayerNorm("cls.predictions.transform.LayerNorm", x, epsilon);
  return b.Vocabulary("cls.predictions.decoder", Words(), "cls.predictions", x);
}

}  // namespace ingot
