#pragma once

// Convolution of images whose channels are their last axis.

#include "base/buffer.h"
#include "base/threads.h"
#include "kernels/activation.h"
#include "kernels/packed_weights.h"
#include "kernels/windows.h"

namespace ingot::kernels {

// What is known of a convolution before its input is.
struct Filters {
  WindowAxes axes;  // Only their taps, strides and dilations count.
  size_t channels;  // Of the input, in all groups.
  size_t columns;   // Of the output, in all groups.
  size_t groups;
  bool transposed;
  // The input's negative values are multiplied by this first: a leaky ReLU.
  float input_slope = 1;
  // Whether an image has so few positions that reading the weights is most of the work.
  bool has_few_positions = false;
};

// How a convolution becomes matrix products, and where their packed weights lie.
struct ConvolutionLayout {
  enum class Method {
    // A product for each group, whose rows are the input's patches. A transposed convolution is an
    // ordinary one with a set of columns for each phase of its stride.
    kPatches,
    // The same matrices for groups of few columns, where no patch is copied. Each is a row of
    // biases and then its weights, always in fp32, and narrow_width() wide.
    kNarrowGroups,
    // 16 products, which give 2x2 outputs of 3x3 filters with 16 multiplies in place of 36.
    kMinimal,
    // No product, and always fp32: a row of biases, then a row of weights for each tap.
    kDepthwise,
  };

  ConvolutionLayout(Compute compute, Filters filters);

  size_t narrow_width() const { return RoundUp(part.columns, kCacheLine / sizeof(float)); }

  Filters filters;
  Method method;
  WindowAxes patch;  // The window of kPatches.
  size_t phases;
  size_t parts;  // The products. Groups too narrow for a vector share one.
  WeightLayout part;
  size_t part_bytes;
  size_t bytes;  // All parts, and then for kMinimal the biases.
};

// `weights.values` are in ONNX's order, and the statistics are of the input's channels.
void PackFilters(Threads& threads, const ConvolutionLayout& layout, const PlainWeights& weights,
                 std::byte* packed);

// out = activation(convolution(in) + bias + addend) + residual.
struct Convolution {
  const float* in;
  size_t batch;
  // Of a transposed convolution, `before` is what is cut from the start of the output.
  WindowAxes axes;
  const std::byte* weights;  // From PackFilters().
  float* out;
  // A transposed convolution takes no addend and no residual.
  Activation activation = Activation::kNone;
  const float* addend = nullptr;
  const float* residual = nullptr;
};

// An image's result has the same bits whatever the other images and the number of threads.
void Convolve(Threads& threads, const ConvolutionLayout& layout, const Convolution& job);

// The other methods, which Convolve() calls.
void ConvolveNarrowGroups(Threads& threads, const ConvolutionLayout& layout,
                          const Convolution& job);
void ConvolveMinimally(Threads& threads, const ConvolutionLayout& layout, const Convolution& job);
void ConvolveDepthwise(Threads& threads, const ConvolutionLayout& layout, const Convolution& job);

}  // namespace ingot::kernels
