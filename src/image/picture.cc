#include "image/picture.h"

#include "base/error.h"

namespace ingot {

Picture::Picture(size_t width, size_t height) : width_(width), height_(height) {
  // Pillow refuses the same number of pixels, and JPEG has the same longest side.
  constexpr size_t kMostPixels = 178'956'970;
  constexpr size_t kLongestSide = 65'535;
  if (width == 0 || height == 0) throw DataError("the image has no pixels");
  if (width > kLongestSide || height > kLongestSide || width * height > kMostPixels) {
    throw DataError("the image is {} by {} pixels, but the limits are {} a side and {} in all",
                    width, height, kLongestSide, kMostPixels);
  }
  bytes_ = std::make_unique_for_overwrite<uint8_t[]>((width * height + kernels::kPixelsAtOnce) *
                                                     kernels::kPixelBytes);
}

}  // namespace ingot
