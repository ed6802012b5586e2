#include "models/image_blocks.h"

#include <algorithm>

#include "base/error.h"

namespace ingot {

ImageBlocks::ImageBlocks(const Checkpoint& checkpoint, Graph& graph, Grid size)
    : Blocks(checkpoint, graph),
      checkpoint_(checkpoint),
      size_(size),
      pixels_(graph.AddInput("pixel_values", DType::kFloat32,
                             {Dim::Unknown(), 3, size.height, size.width})) {}

Grid ImageBlocks::KernelOf(const std::string& module) const {
  const std::vector<int64_t>& shape = checkpoint_.Stored(module + ".weight").shape();
  if (shape.size() != 4 || std::ranges::min(shape) < 1)
    throw DataError("the weights of {:?} are not those of a convolution", module);
  return {shape[2], shape[3]};
}

ValueId ImageBlocks::Conv(const std::string& module, ValueId x, int64_t stride, int64_t groups) {
  const auto [height, width] = KernelOf(module);
  return Named(module,
               graph().Emit("Conv", {x, Weight(module), BiasIfAny(module)},
                            {{"pads", std::vector{height / 2, width / 2, height / 2, width / 2}},
                             {"strides", std::vector{stride, stride}},
                             {"group", groups}}));
}

ValueId ImageBlocks::Patches(const std::string& module, ValueId x) {
  const auto [height, width] = KernelOf(module);
  return Named(module, graph().Emit("Conv", {x, Weight(module), BiasIfAny(module)},
                                    {{"strides", std::vector{height, width}}}));
}

ValueId ImageBlocks::Transpose(ValueId x, std::vector<int64_t> order) {
  return graph().Emit("Transpose", {x}, {{"perm", std::move(order)}});
}

ValueId ImageBlocks::Reshape(ValueId x, const std::vector<int64_t>& shape) {
  return graph().Emit("Reshape", {x, graph().Ints(shape)});
}

ValueId ImageBlocks::MeanPixel(ValueId x) {
  return graph().Emit("Flatten", {graph().Emit("GlobalAveragePool", {x})});
}

ValueId ImageBlocks::MeanToken(ValueId x) {
  return graph().Emit("ReduceMean", {x, graph().Ints({1})}, {{"keepdims", 0}});
}

}  // namespace ingot
