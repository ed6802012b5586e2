#pragma once

#include "base/bytes.h"
#include "image/picture.h"

namespace ingot {

// Reads a JPEG, PNG or WebP file as transformers' load_image does: turned upright, as RGB, and with
// transparency and colour profiles ignored.
Picture DecodeImage(Bytes file);

}  // namespace ingot
