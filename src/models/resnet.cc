#include "base/error.h"
#include "models/family_list.h"

namespace ingot {
namespace {

ValueId NormedConv(ImageBlocks& b, const std::string& module, ValueId x, int64_t stride) {
  const std::string norm = module + ".normalization";
  return b.graph().Emit(
      "BatchNormalization",
      {b.Conv(module + ".convolution", x, stride), b.Weight(norm), b.Floats(norm + ".bias"),
       b.Floats(norm + ".running_mean"), b.Floats(norm + ".running_var")});
}

// transformers gives the configured activation only to the sum.
ValueId Block(ImageBlocks& b, const Config& config, const std::string& module, ValueId x,
              int64_t stride) {
  const bool is_bottleneck = config.Text("layer_type", "bottleneck") == "bottleneck";
  const int strided = is_bottleneck && !config.Flag("downsample_in_bottleneck", false) ? 1 : 0;
  const ValueId shortcut =
      b.Has(module + ".shortcut") ? NormedConv(b, module + ".shortcut", x, stride) : x;
  for (int i = 0; i < (is_bottleneck ? 3 : 2); ++i) {
    if (i > 0) x = b.Activation("relu", x);
    x = NormedConv(b, fmt::format("{}.layer.{}", module, i), x, i == strided ? stride : 1);
  }
  return b.Activation(config.Text("hidden_act", "relu"), b.Add(x, shortcut));
}

}  // namespace

ValueId ResNet(ImageBlocks& b, const Config& config, Head head) {
  const std::string root = b.Root("resnet");
  ValueId x = b.Activation(config.Text("hidden_act", "relu"),
                           NormedConv(b, root + "embedder.embedder", b.pixels(), 2));
  x = b.graph().Emit("MaxPool", {x},
                     {{"kernel_shape", std::vector<int64_t>(2, 3)},
                      {"strides", std::vector<int64_t>(2, 2)},
                      {"pads", std::vector<int64_t>(4, 1)}});
  const std::vector<int64_t> depths = config.Sizes("depths", {3, 4, 6, 3});
  for (size_t stage = 0; stage < depths.size(); ++stage) {
    const bool shrinks = stage > 0 || config.Flag("downsample_in_first_stage", false);
    for (int64_t i = 0; i < depths[stage]; ++i) {
      x = Block(b, config, fmt::format("{}encoder.stages.{}.layers.{}", root, stage, i), x,
                shrinks && i == 0 ? 2 : 1);
    }
  }
  return head == Head::kNone ? b.MeanPixel(x) : b.Linear("classifier.1", b.MeanPixel(x));
}

}  // namespace ingot
