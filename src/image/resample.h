#pragma once

#include "base/threads.h"
#include "image/picture.h"

namespace ingot {

// The numbers are Pillow's.
enum class Filter { kNearest, kLanczos, kBilinear, kBicubic, kBox, kHamming };

// One axis is resized to `resized` pixels, of which `kept` are cut from the middle. If that is more
// than there are, the rest are black.
struct Extent {
  size_t resized;
  size_t kept;
};

// Gives the same bytes as Pillow's resize and transformers' centre crop, but computes only the
// pixels that are kept.
Picture Resample(Threads& threads, const Picture& picture, Filter filter, Extent across,
                 Extent down);

}  // namespace ingot
