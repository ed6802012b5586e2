#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "kernels/pixels.h"

namespace ingot {

// Rows of pixels, each a byte of red, of green and of blue, and one that means nothing.
class Picture {
 public:
  // Refuses a size past the limits, before anything is allocated. The pixels are not initialised.
  Picture(size_t width, size_t height);

  size_t width() const { return width_; }
  size_t height() const { return height_; }
  size_t row_bytes() const { return width_ * kernels::kPixelBytes; }
  uint8_t* pixel(size_t x, size_t y) const {
    return &bytes_[y * row_bytes() + x * kernels::kPixelBytes];
  }
  std::span<uint8_t> bytes() const { return {bytes_.get(), height_ * row_bytes()}; }

 private:
  size_t width_;
  size_t height_;
  std::unique_ptr<uint8_t[]> bytes_;
};

}  // namespace ingot
