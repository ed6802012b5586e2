#include "models/encoder.h"

namespace ingot {

ValueId Electra(Blocks& b, const Config& config, Head head) {
  const Encoder encoder = Encoder::From(config, b.Root("electra"));
  ValueId x = encoder.EmbeddingNorm(b, encoder.Embeddings(b, b.Positions(), b.Types()));
  if (const std::string widen = encoder.root + "embeddings_project"; b.Has(widen)) {
    x = b.Linear(widen, x);
  }
  x = encoder.Layers(b, x, b.KeyBias());

  if (head == Head::kSequence) {
    return b.Linear("classifier.out_proj", b.Dense("classifier.dense", "gelu", b.FirstRow(x)));
  }
  if (head != Head::kWords) return CommonHead(b, head, x);
  x = b.Dense("generator_predictions.dense", "gelu", x);
  x = b.LayerNorm("generator_predictions.LayerNorm", x, encoder.epsilon);
  return b.Vocabulary("generator_lm_head", encoder.Words(), "generator_lm_head", x);
}

}  // namespace ingot
