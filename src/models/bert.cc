#include <cmath>

#include "models/families.h"
#include "ops/attention.h"

namespace ingot {

ValueId Bert(Blocks& b) {
  const Json& config = b.config();
  if (Find<std::string>(config, "position_embedding_type").value_or("absolute") != "absolute" ||
      Find<bool>(config, "is_decoder").value_or(false)) {
    throw DataError("only BERT encoders with absolute positions are supported");
  }
  const float epsilon = Find<float>(config, "layer_norm_eps").value_or(1e-12f);
  const auto activation = Find<std::string>(config, "hidden_act").value_or("gelu");
  const auto heads = Require<int64_t>(config, "num_attention_heads");
  const int64_t size = Require<int64_t>(config, "hidden_size") / std::max<int64_t>(heads, 1);
  const AttentionSettings attention{heads, heads, size, size,
                                    1 / std::sqrt(static_cast<float>(size))};
  const std::string root = b.PrefixOf("embeddings.word_embeddings.weight", "bert.");

  const ValueId ids = b.TokenInput("input_ids");
  const ValueId bias = b.KeyBias(b.TokenInput("attention_mask"));
  ValueId x = b.Embedding(root + "embeddings.word_embeddings", ids);
  x = b.Add(x,
            b.Embedding(root + "embeddings.token_type_embeddings", b.TokenInput("token_type_ids")));
  const ValueId positions = b.Positions(ids, Require<int64_t>(config, "max_position_embeddings"));
  x = b.Add(x, b.Embedding(root + "embeddings.position_embeddings", positions));
  x = b.LayerNorm(root + "embeddings.LayerNorm", x, epsilon);

  for (int64_t i = 0; i < Require<int64_t>(config, "num_hidden_layers"); ++i) {
    const std::string layer = fmt::format("{}encoder.layer.{}.", root, i);
    const ValueId mixed = b.graph().Emit(
        "ingot.Attention",
        {b.Linear(layer + "attention.self.query", x), b.Linear(layer + "attention.self.key", x),
         b.Linear(layer + "attention.self.value", x), bias},
        attention.ToAttributes());
    x = b.Add(b.Linear(layer + "attention.output.dense", mixed), x);
    x = b.LayerNorm(layer + "attention.output.LayerNorm", x, epsilon);
    const ValueId wide = b.Activation(activation, b.Linear(layer + "intermediate.dense", x));
    x = b.Add(b.Linear(layer + "output.dense", wide), x);
    x = b.LayerNorm(layer + "output.LayerNorm", x, epsilon);
  }
  return x;
}

}  // namespace ingot
