#pragma once

// Each format's decoder.

#include <optional>
#include <string>

#include "base/bytes.h"
#include "image/picture.h"

namespace ingot {

// A file's pixels as they are stored, and the metadata that may say which way is up.
struct Decoded {
  std::optional<Picture> picture;
  std::string exif;
  std::string xmp;
  bool has_opacity = false;  // As the fourth byte of each pixel.
};

Decoded DecodeJpeg(Bytes file);
Decoded DecodePng(Bytes file);
Decoded DecodeWebp(Bytes file);

}  // namespace ingot
