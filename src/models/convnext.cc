#include "base/error.h"
#include "models/family_list.h"

namespace ingot {
namespace {

constexpr float kEpsilon = 1e-6f;

// Leaves the channels last.
ValueId NormOfChannels(ImageBlocks& b, const std::string& module, ValueId x) {
  return b.LayerNorm(module, b.Transpose(x, {0, 2, 3, 1}), kEpsilon);
}

ValueId ChannelsFirst(ImageBlocks& b, ValueId x) { return b.Transpose(x, {0, 3, 1, 2}); }

ValueId Block(ImageBlocks& b, const Config& config, const std::string& module, ValueId x,
              int64_t channels) {
  ValueId y = NormOfChannels(b, module + "layernorm", b.Conv(module + "dwconv", x, 1, channels));
  y = b.Dense(module + "pwconv1", config.Text("hidden_act", "gelu"), y);
  y = b.Linear(module + "pwconv2", y);
  if (config.Float("layer_scale_init_value", 1e-6f) > 0)
    y = b.Multiply(y, b.Floats(module + "layer_scale_parameter"));
  return b.Add(x, ChannelsFirst(b, y));
}

}  // namespace

ValueId ConvNext(ImageBlocks& b, const Config& config, Head head) {
  const std::string root = b.Root("convnext");
  const std::vector<int64_t> depths = config.Sizes("depths", {3, 3, 9, 3});
  const std::vector<int64_t> widths = config.Sizes("hidden_sizes", {96, 192, 384, 768});
  const size_t stages = config.Size("num_stages", 4);
  if (stages > std::min(depths.size(), widths.size()))
    throw DataError("config.json lacks the depths or the sizes of its {} stages", stages);

  ValueId x = b.Patches(root + "embeddings.patch_embeddings", b.pixels());
  x = ChannelsFirst(b, NormOfChannels(b, root + "embeddings.layernorm", x));
  for (size_t index = 0; index < stages; ++index) {
    const std::string stage = fmt::format("{}encoder.stages.{}.", root, index);
    if (index > 0) {
      x = ChannelsFirst(b, NormOfChannels(b, stage + "downsampling_layer.0", x));
      x = b.Patches(stage + "downsampling_layer.1", x);
    }
    for (int64_t i = 0; i < depths[index]; ++i)
      x = Block(b, config, fmt::format("{}layers.{}.", stage, i), x, widths[index]);
  }
  x = b.LayerNorm(root + "layernorm", b.MeanPixel(x), config.Float("layer_norm_eps", 1e-12f));
  return head == Head::kNone ? x : b.Linear("classifier", x);
}

}  // namespace ingot
