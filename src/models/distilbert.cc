#include "models/encoder.h"

namespace ingot {

ValueId DistilBert(Blocks& b, const Config& config, Head head) {
  const int64_t heads = config.Size("n_heads");
  const Encoder encoder{.root = b.Root("distilbert"),
                        .layers = config.Size("n_layers"),
                        .attention = Heads(heads, config.Size("dim") / heads),
                        .activation = config.Text("activation", "gelu"),
                        .epsilon = 1e-12f,
                        .modules = {"transformer.layer", "attention.q_lin", "attention.k_lin",
                                    "attention.v_lin", "attention.out_lin", "sa_layer_norm",
                                    "ffn.lin1", "ffn.lin2", "output_layer_norm"}};
  ValueId x = encoder.EmbeddingNorm(b, encoder.Embeddings(b, b.Positions(), kNoValue));
  x = encoder.Layers(b, x, b.KeyBias());

  if (head == Head::kSequence) {
    return b.Linear("classifier", b.Dense("pre_classifier", "relu", b.FirstRow(x)));
  }
  if (head != Head::kWords) return CommonHead(b, head, x);
  x = b.Dense("vocab_transform", encoder.activation, x);
  x = b.LayerNorm("vocab_layer_norm", x, encoder.epsilon);
  return b.Vocabulary("vocab_projector", encoder.Words(), "vocab_projector", x);
}

}  // namespace ingot
