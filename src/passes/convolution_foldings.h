#pragma once

#include <optional>
#include <vector>

#include "passes/rewriter.h"

namespace ingot {

// Folds batch norm, scales, biases and padding into the constant weights or the attributes of Conv
// and ConvTranspose. These rules emit only standard nodes, valid in any opset.
Rules ConvolutionFoldings();

// y = x * scale + shift, with one of each for each channel.
struct ChannelAffine {
  std::vector<float> scale;
  std::vector<float> shift;
};

// What a BatchNormalization node does, if that is constant.
std::optional<ChannelAffine> AffineOfBatchNorm(const Rewriter& graph, const Node& node);

// The pads of a Pad node, for all axes, if they are constant.
std::optional<std::vector<int64_t>> PadsOf(const Rewriter& graph, const Node& node);

}  // namespace ingot
