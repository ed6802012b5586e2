#pragma once

// What BERT and its descendants share: they differ in little but their modules' names.

#include <functional>
#include <string>

#include "models/family_list.h"

namespace ingot {

struct Encoder {
  // With the sizes that a config gives under BERT's keys.
  static Encoder From(const Config& config, std::string root, float default_epsilon = 1e-12f);

  // The sum of the embeddings of each token and, unless it is kNoValue, its position and its type.
  ValueId Embeddings(Blocks& b, ValueId positions, ValueId types) const;
  ValueId EmbeddingNorm(Blocks& b, ValueId x) const;
  // Attention, then a feed-forward block, each added to its input and normalised.
  ValueId Layer(Blocks& b, int64_t index, ValueId x, ValueId bias) const;
  ValueId Layers(Blocks& b, ValueId x, ValueId bias) const;

  // BERT's head for masked words.
  ValueId Predictions(Blocks& b, ValueId x) const;
  std::string Words() const { return root + "embeddings.word_embeddings"; }

  std::string root;
  int64_t layers;
  AttentionSettings attention;
  std::string activation;
  float epsilon;

  struct Modules {
    std::string layers = "encoder.layer";
    std::string query = "attention.self.query";
    std::string key = "attention.self.key";
    std::string value = "attention.self.value";
    std::string mix = "attention.output.dense";
    std::string attention_norm = "attention.output.LayerNorm";
    std::string widen = "intermediate.dense";
    std::string narrow = "output.dense";
    std::string output_norm = "output.LayerNorm";
  } modules{};
  // Optional: what a layer adds to its scores, given its prefix, its queries and its keys.
  std::function<ValueId(const std::string&, ValueId, ValueId)> own_bias{};
};

// Any head of RoBERTa or MPNet.
ValueId RobertaHead(Blocks& b, const Encoder& encoder, Head head, ValueId x);

}  // namespace ingot
