#pragma once

#include "base/bytes.h"
#include "image/picture.h"

namespace ingot {

// Reads a JPEG, PNG or WebP file as transformers does: turned upright, as RGB over a white
// background, and with colour profiles ignored.
Picture DecodeImage(Bytes file);

}  // namespace ingot
