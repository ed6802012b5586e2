// ViT and DINOv2: a transformer over a class token and the image's patches.

#include <cmath>

#include "base/error.h"
#include "models/family_list.h"

namespace ingot {
namespace {

constexpr const char* kPatches = "embeddings.patch_embeddings.projection";

ValueId Embeddings(ImageBlocks& b, const std::string& root, ValueId positions) {
  Graph& graph = b.graph();
  const ValueId copies = graph.Emit("Concat", {b.BatchSize(), graph.Ints({1, 1})}, {{"axis", 0}});
  const ValueId first = graph.Emit("Expand", {b.Floats(root + "embeddings.cls_token"), copies});
  const ValueId patches = b.Tokens(b.Patches(root + kPatches, b.pixels()));
  return b.Add(graph.Emit("Concat", {first, patches}, {{"axis", 1}}), positions);
}

ValueId SelfAttention(ImageBlocks& b, const Config& config, const std::string& layer, ValueId x) {
  const int64_t heads = config.Size("num_attention_heads", 12);
  const int64_t size = config.Size("head_dim", config.Size("hidden_size", 768) / heads);
  const ValueId queries = b.Linear(layer + "attention.attention.query", x);
  const ValueId keys = b.Linear(layer + "attention.attention.key", x);
  const ValueId values = b.Linear(layer + "attention.attention.value", x);
  return b.Linear(layer + "attention.output.dense",
                  b.Attend(Heads(heads, size), queries, keys, values, kNoValue));
}

// DINOv2 learnt positions for a square of patches, which it stretches over those of the image.
ValueId StretchedPositions(ImageBlocks& b, const std::string& root) {
  Graph& graph = b.graph();
  const ValueId table = b.Floats(root + "embeddings.position_embeddings");
  const Shape shape = graph.values[table].shape;
  if (shape.size() != 3) throw DataError("the position embeddings are not a table");
  const auto side = std::llround(std::sqrt(shape[1].value() - 1));
  const Grid patch = b.KernelOf(root + kPatches);
  const ValueId square = b.Reshape(b.Slice(table, 1, 1, INT64_MAX), {1, side, side, -1});
  const ValueId sizes = graph.Ints(
      {1, shape[2].value(), b.size().height / patch.height, b.size().width / patch.width});
  const ValueId stretched =
      graph.Emit("Resize", {b.Transpose(square, {0, 3, 1, 2}), kNoValue, kNoValue, sizes},
                 {{"mode", "cubic"}});
  return graph.Emit("Concat", {b.Slice(table, 1, 0, 1), b.Tokens(stretched)}, {{"axis", 1}});
}

ValueId Dinov2FeedForward(ImageBlocks& b, const Config& config, const std::string& module,
                          ValueId x) {
  if (!config.Flag("use_swiglu_ffn", false))
    return b.Linear(module + "fc2", b.Dense(module + "fc1", config.Text("hidden_act", "gelu"), x));
  const std::string both = module + "weights_in";
  const int64_t half = Count(b.graph().values[b.Floats(both + ".bias")].shape).value() / 2;
  const ValueId gate = b.Activation("silu", b.LinearPart(both, x, 0, half));
  return b.Linear(module + "weights_out", b.Multiply(gate, b.LinearPart(both, x, half, 2 * half)));
}

}  // namespace

ValueId Vit(ImageBlocks& b, const Config& config, Head head) {
  const std::string root = b.Root("vit");
  const float epsilon = config.Float("layer_norm_eps", 1e-12f);
  ValueId x = Embeddings(b, root, b.Floats(root + "embeddings.position_embeddings"));
  for (int64_t index = 0; index < config.Size("num_hidden_layers", 12); ++index) {
    const std::string layer = fmt::format("{}encoder.layer.{}.", root, index);
    ValueId y = b.LayerNorm(layer + "layernorm_before", x, epsilon);
    x = b.Add(SelfAttention(b, config, layer, y), x);
    y = b.LayerNorm(layer + "layernorm_after", x, epsilon);
    y = b.Dense(layer + "intermediate.dense", config.Text("hidden_act", "gelu"), y);
    x = b.Add(b.Linear(layer + "output.dense", y), x);
  }
  x = b.FirstRow(b.LayerNorm(root + "layernorm", x, epsilon));
  if (head != Head::kNone) return b.Linear("classifier", x);
  const std::string pooler = root + "pooler.dense";
  return b.Has(pooler) ? b.Dense(pooler, config.Text("pooler_act", "tanh"), x) : x;
}

ValueId Dinov2(ImageBlocks& b, const Config& config, Head head) {
  const std::string root = b.Root("dinov2");
  const float epsilon = config.Float("layer_norm_eps", 1e-6f);
  ValueId x = Embeddings(b, root, StretchedPositions(b, root));
  for (int64_t index = 0; index < config.Size("num_hidden_layers", 12); ++index) {
    const std::string layer = fmt::format("{}encoder.layer.{}.", root, index);
    ValueId y = SelfAttention(b, config, layer, b.LayerNorm(layer + "norm1", x, epsilon));
    x = b.Add(b.Multiply(y, b.Floats(layer + "layer_scale1.lambda1")), x);
    y = Dinov2FeedForward(b, config, layer + "mlp.", b.LayerNorm(layer + "norm2", x, epsilon));
    x = b.Add(b.Multiply(y, b.Floats(layer + "layer_scale2.lambda1")), x);
  }
  x = b.LayerNorm(root + "layernorm", x, epsilon);
  if (head == Head::kNone) return b.FirstRow(x);
  const ValueId mean = b.MeanToken(b.Slice(x, 1, 1, INT64_MAX));
  return b.Linear("classifier", b.graph().Emit("Concat", {b.FirstRow(x), mean}, {{"axis", 1}}));
}

}  // namespace ingot
