#pragma once

// The arithmetics of NEON. With 32 registers, the tile is 6 rows by 4 vectors.

#include <arm_neon.h>

#include "kernels/tiles/loop.h"

namespace ingot::kernels {
namespace {

struct Neon {
  using Vector = int32x4_t;

  static Vector Broadcast(const std::byte* lane) { return vdupq_n_s32(LoadVector<int32_t>(lane)); }
};

struct Float : Neon {
  static void Add(Vector& sum, Vector a, Vector b) {
    sum = vreinterpretq_s32_f32(
        vfmaq_f32(vreinterpretq_f32_s32(sum), vreinterpretq_f32_s32(a), vreinterpretq_f32_s32(b)));
  }
};

// No instruction adds up a pair's products. With the first of each pair in one half of b and the
// second in the other, two widening multiplies do; all rows of a tile share that shuffle.
struct Int16 : Neon {
  static void Add(Vector& sum, Vector a, Vector b) {
    const int16x8_t pairs = vreinterpretq_s16_s32(b);
    const int16x8_t halves = __builtin_shufflevector(pairs, pairs, 0, 2, 4, 6, 1, 3, 5, 7);
    sum = vmlal_laneq_s16(sum, vget_low_s16(halves), vreinterpretq_s16_s32(a), 0);
    sum = vmlal_high_laneq_s16(sum, halves, vreinterpretq_s16_s32(a), 1);
  }
};

struct Int8 : Neon {
  static void Add(Vector& sum, Vector a, Vector b) {
    const int8x16_t x = vreinterpretq_s8_s32(a);
    const int8x16_t y = vreinterpretq_s8_s32(b);
#if defined(__ARM_FEATURE_DOTPROD)
    sum = vdotq_s32(sum, x, y);
#else
    // Values are within +-127, so a pair's sum fits int16.
    sum =
        vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y)));
#endif
  }
};

constexpr TileTable kTable = {MakeTiles<Float, 6, 4>(), MakeTiles<Int16, 5, 4>(),
                              MakeTiles<Int8, 6, 4>()};

}  // namespace
}  // namespace ingot::kernels
