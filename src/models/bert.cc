#include "models/encoder.h"

namespace ingot {

ValueId Bert(Blocks& b, const Config& config, Head head) {
  const Encoder encoder = Encoder::From(config, b.Root("bert"));
  ValueId x = encoder.EmbeddingNorm(b, encoder.Embeddings(b, b.Positions(), b.Types()));
  x = encoder.Layers(b, x, b.KeyBias());

  if (head == Head::kSequence) {
    return b.Linear("classifier", b.Dense(encoder.root + "pooler.dense", "tanh", b.FirstRow(x)));
  }
  return head == Head::kWords ? encoder.Predictions(b, x) : CommonHead(b, head, x);
}

}  // namespace ingot
