// RoBERTa, and XLM-R and CamemBERT, which differ from it only in their tokenizers.

#include "models/encoder.h"

namespace ingot {

ValueId RobertaHead(Blocks& b, const Encoder& encoder, Head head, ValueId x) {
  if (head == Head::kSequence) {
    return b.Linear("classifier.out_proj", b.Dense("classifier.dense", "tanh", b.FirstRow(x)));
  }
  if (head != Head::kWords) return CommonHead(b, head, x);
  x = b.LayerNorm("lm_head.layer_norm", b.Dense("lm_head.dense", "gelu", x), encoder.epsilon);
  return b.Vocabulary("lm_head.decoder", encoder.Words(), "lm_head", x);
}

ValueId Roberta(Blocks& b, const Config& config, Head head) {
  const Encoder encoder = Encoder::From(config, b.Root("roberta"));
  const ValueId positions = b.PositionsPastPadding(config.Int("pad_token_id", 1));
  // With one type, the reference's tokenizers give none, whatever their template says.
  const ValueId types = config.Int("type_vocab_size", 2) > 1 ? b.Types() : b.graph().Int(0);
  const ValueId x = encoder.EmbeddingNorm(b, encoder.Embeddings(b, positions, types));
  return RobertaHead(b, encoder, head, encoder.Layers(b, x, b.KeyBias()));
}

}  // namespace ingot
