#include <algorithm>
#include <cmath>

#include "models/encoder.h"

namespace ingot {
namespace {

// Half of the 32 buckets are for later keys. Of each half, 8 are exact, and 8 are spaced by the
// logarithm up to a distance of 128.
int64_t Bucket(int64_t key_minus_query) {
  constexpr int64_t kExact = 8;
  const int64_t side = key_minus_query > 0 ? 2 * kExact : 0;
  const int64_t distance = std::abs(key_minus_query);
  if (distance < kExact) return side + distance;
  const auto step = static_cast<int64_t>(2 * std::log2(static_cast<double>(distance) / kExact));
  return side + kExact + std::min(step, kExact - 1);
}

// All layers share it.
ValueId PositionBias(Blocks& b, const std::string& module) {
  std::vector<int64_t> buckets;
  for (int64_t d = 1 - b.most_tokens(); d < b.most_tokens(); ++d) buckets.push_back(Bucket(d));
  Graph& graph = b.graph();
  const ValueId table = graph.Emit("Transpose", {b.Embedding(module, graph.Ints(buckets))});
  return graph.Emit("ingot.DistanceBias", {b.Ids(), table});
}

}  // namespace

ValueId MpNet(Blocks& b, const Config& config, Head head) {
  Encoder encoder = Encoder::From(config, b.Root("mpnet"));
  encoder.modules = {.query = "attention.attn.q",
                     .key = "attention.attn.k",
                     .value = "attention.attn.v",
                     .mix = "attention.attn.o",
                     .attention_norm = "attention.LayerNorm"};
  const ValueId x =
      encoder.EmbeddingNorm(b, encoder.Embeddings(b, b.PositionsPastPadding(1), kNoValue));
  const ValueId bias = PositionBias(b, encoder.root + "encoder.relative_attention_bias");
  return RobertaHead(b, encoder, head, encoder.Layers(b, x, b.Add(bias, b.KeyBias())));
}

}  // namespace ingot
