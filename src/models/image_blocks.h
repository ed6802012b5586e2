#pragma once

#include "models/families.h"

namespace ingot {

// The pieces that image families add. Images are [batch, channels, height, width].
class ImageBlocks : public Blocks {
 public:
  // Adds the graph's input, "pixel_values".
  ImageBlocks(const Checkpoint& checkpoint, Graph& graph, Grid size);

  ValueId pixels() const { return pixels_; }
  Grid size() const { return size_; }
  // As a list of one number.
  ValueId BatchSize() { return graph().Emit("Shape", {pixels_}, {{"end", 1}}); }

  Grid KernelOf(const std::string& module) const;
  // Padded so that a stride of 1 keeps the size.
  ValueId Conv(const std::string& module, ValueId x, int64_t stride = 1, int64_t groups = 1);
  // A convolution whose windows do not overlap.
  ValueId Patches(const std::string& module, ValueId x);
  ValueId Transpose(ValueId x, std::vector<int64_t> order);
  ValueId Reshape(ValueId x, const std::vector<int64_t>& shape);
  // From images to [batch, pixels, channels].
  ValueId Tokens(ValueId x) { return Transpose(Reshape(x, {0, 0, -1}), {0, 2, 1}); }
  // From images to [batch, channels].
  ValueId MeanPixel(ValueId x);
  // From [batch, length, columns] to [batch, columns].
  ValueId MeanToken(ValueId x);

 private:
  const Checkpoint& checkpoint_;
  Grid size_;
  ValueId pixels_;
};

}  // namespace ingot
