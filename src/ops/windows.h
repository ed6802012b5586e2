#pragma once

// The attributes that convolution and pooling share, and the sizes that follow from them.

#include "kernels/windows.h"
#include "ops/operator.h"

namespace ingot {

// The axes of a batch of images. ONNX has the channels second; ingot's own operators have them
// last.
struct ImageShape {
  static ImageShape Of(const Operand& images, bool channels_last);
  Shape Joined(bool channels_last) const;

  Dim batch;
  Dim channels;
  Shape space;
};

class WindowSettings {
 public:
  WindowSettings(const Node& node, bool transposed);

  // Only the taps, strides and dilations.
  kernels::WindowAxes Kernel(const Sizes& taps) const;
  // The sizes of the output.
  Shape Steps(const Shape& space, const Sizes& taps) const;
  // For a concrete `space`.
  kernels::WindowAxes Axes(const Shape& space, const Sizes& taps) const;

 private:
  enum AutoPad { kNotSet, kEmpty, kValid, kSameUpper, kSameLower };
  using List = std::optional<std::vector<int64_t>>;

  Dim Pad(kernels::WindowAxis& axis, const Dim& size, size_t index, size_t rank) const;
  Dim PadTransposed(kernels::WindowAxis& axis, const Dim& size, size_t index, size_t rank) const;

  List strides_, dilations_, pads_, output_padding_, output_shape_;
  AutoPad auto_pad_;
  bool rounds_up_;
  bool transposed_;
  bool is_pool_;
};

}  // namespace ingot
