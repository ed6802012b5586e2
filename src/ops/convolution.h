#pragma once

#include "graph/node.h"
#include "kernels/convolution.h"

namespace ingot {

// The inputs of ingot.Conv, which is activation(conv(x) + bias + addend) + residual on images whose
// channels are last. The weights and attributes are those of Conv, or with "transposed" those of
// ConvTranspose; "input_slope" puts x through a LeakyRelu first. Addend and residual have the
// output's shape.
// ingot.PackedConv is the same, with weights and bias packed into one tensor of bytes. Its
// attribute "filters" is the shape that the weights had.
enum ConvInput : size_t { kConvImages, kConvWeights, kConvBias, kConvAddend, kConvResidual };

// Of an ingot.PackedConv.
kernels::ConvolutionLayout PackedLayout(const Node& node);

}  // namespace ingot
