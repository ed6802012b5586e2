// DeBERTa v2 and v3, which have one architecture.

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "models/encoder.h"

namespace ingot {
namespace {

// For each distance from key to query, the row of the relative embeddings that it uses. With
// buckets, near distances are exact and far ones are spaced by the logarithm.
std::vector<int64_t> RowsByDistance(const Config& config, int64_t most_tokens) {
  const int64_t declared = config.Int("max_relative_positions", -1);
  const int64_t farthest =
      config.Size(declared < 1 ? "max_position_embeddings" : "max_relative_positions", 512);
  const bool has_buckets = config.Int("position_buckets", -1) > 0;
  const int64_t span = has_buckets ? config.Size("position_buckets") : farthest;
  const int64_t exact = span / 2;
  if (has_buckets && (exact < 1 || farthest - 1 <= exact)) {
    throw DataError("{} position buckets do not fit {} positions", span, farthest);
  }
  const auto log_ratio = [&](int64_t distance) {
    return std::log(static_cast<float>(distance) / static_cast<float>(exact));
  };
  std::vector<int64_t> rows;
  for (int64_t distance = 1 - most_tokens; distance < most_tokens; ++distance) {
    int64_t bucket = std::abs(distance);
    if (has_buckets && bucket > exact) {
      const float part = log_ratio(bucket) / log_ratio(farthest - 1);
      bucket = exact + static_cast<int64_t>(std::ceil(part * static_cast<float>(exact - 1)));
    }
    rows.push_back(std::clamp<int64_t>(span + (distance < 0 ? -bucket : bucket), 0, 2 * span - 1));
  }
  return rows;
}

// Scores of content against relative positions ("c2p"), and the reverse ("p2c").
void Disentangle(Blocks& b, const Config& config, Encoder& encoder) {
  const std::vector<std::string> kinds = config.Texts("pos_att_type");
  const bool to_position = std::ranges::count(kinds, "c2p") > 0;
  const bool to_content = std::ranges::count(kinds, "p2c") > 0;
  encoder.attention.scale /= std::sqrt(static_cast<float>(1 + to_position + to_content));
  if (!config.Flag("relative_attention", false) || !(to_position || to_content)) return;

  ValueId embeddings = b.Weight(encoder.root + "encoder.rel_embeddings");
  if (std::ranges::count(config.Texts("norm_rel_ebd"), "layer_norm") > 0) {
    embeddings = b.LayerNorm(encoder.root + "encoder.LayerNorm", embeddings, encoder.epsilon);
  }
  const ValueId rows = b.graph().Ints(RowsByDistance(config, b.most_tokens()));
  const std::string own =
      config.Flag("share_att_key", false) ? "attention.self." : "attention.self.pos_";
  const Attributes attributes{{"heads", encoder.attention.heads},
                              {"scale", encoder.attention.scale}};
  encoder.own_bias = [=, &b](const std::string& layer, ValueId queries, ValueId keys) {
    return b.graph().Emit(
        "ingot.DisentangledBias",
        {queries, keys, rows,
         to_position ? b.Linear(layer + own + "key_proj", embeddings) : kNoValue,
         to_content ? b.Linear(layer + own + "query_proj", embeddings) : kNoValue},
        attributes);
  };
}

// A convolution along the sequence is a product with each row's neighbours side by side.
ValueId Convolve(Blocks& b, const Config& config, const std::string& module, ValueId x) {
  const int64_t taps = config.Size("conv_kernel_size");
  if (taps % 2 == 0 || taps > 255 || config.Int("conv_groups", 1) != 1) {
    throw DataError("only convolutions of odd size up to 255 and one group are supported");
  }
  Graph& graph = b.graph();
  std::vector<ValueId> rows(taps, b.Multiply(b.Slice(x, 1, 0, 1), graph.Float(0)));
  rows[taps / 2] = x;
  const ValueId padded = graph.Emit("Concat", rows, {{"axis", 1}});
  for (int64_t tap = 0; tap < taps; ++tap) {
    rows[tap] = b.Slice(padded, 1, tap, tap + 1 < taps ? tap + 1 - taps : INT64_MAX);
  }
  const ValueId by_tap =
      graph.Emit("Transpose", {b.Weight(module)}, {{"perm", std::vector<int64_t>{0, 2, 1}}});
  return graph.Emit("ingot.Linear", {graph.Emit("Concat", rows, {{"axis", 2}}),
                                     graph.Emit("Flatten", {by_tap}), b.BiasIfAny(module)});
}

}  // namespace

ValueId Deberta(Blocks& b, const Config& config, Head head) {
  Encoder encoder = Encoder::From(config, b.Root("deberta"), 1e-7f);
  encoder.modules = {.query = "attention.self.query_proj",
                     .key = "attention.self.key_proj",
                     .value = "attention.self.value_proj"};
  Disentangle(b, config, encoder);

  ValueId input =
      encoder.Embeddings(b, config.Flag("position_biased_input", true) ? b.Positions() : kNoValue,
                         config.Int("type_vocab_size", 0) > 0 ? b.Types() : kNoValue);
  if (const std::string widen = encoder.root + "embeddings.embed_proj"; b.Has(widen)) {
    input = b.Linear(widen, input);
  }
  input = b.Multiply(encoder.EmbeddingNorm(b, input), b.RowMask());
  const ValueId bias = b.KeyBias();
  ValueId x = encoder.Layer(b, 0, input, bias);
  if (config.Int("conv_kernel_size", 0) > 0) {
    const ValueId local = Convolve(b, config, encoder.root + "encoder.conv.conv", input);
    x = b.Add(x, b.Activation(config.Text("conv_act", "tanh"), local));
    x = b.LayerNorm(encoder.root + "encoder.conv.LayerNorm", x, encoder.epsilon);
  }
  for (int64_t index = 1; index < encoder.layers; ++index) x = encoder.Layer(b, index, x, bias);

  if (head == Head::kSequence) {
    const std::string activation = config.Text("pooler_hidden_act", "gelu");
    return b.Linear("classifier", b.Dense("pooler.dense", activation, b.FirstRow(x)));
  }
  if (head != Head::kWords) return CommonHead(b, head, x);
  if (b.Has("cls.predictions")) return encoder.Predictions(b, x);
  const std::string words = "lm_predictions.lm_head";
  x = b.Dense(words + ".dense", encoder.activation, x);
  x = b.LayerNorm(words + ".LayerNorm", x, encoder.epsilon);
  return b.Vocabulary(words, encoder.Words(), words, x);
}

}  // namespace ingot
