#include "kernels/transpose.h"

#include <algorithm>

#include "base/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

void Transpose(const float* in, size_t in_stride, size_t rows, size_t columns, float* out,
               size_t out_stride) {
  // The three colours of an image would fill little of a square.
  for (; rows == 3 && out_stride == 3 && columns >= kLanes;
       columns -= kLanes, in += kLanes, out += 3 * kLanes) {
    hn::StoreInterleaved3(Load(in), Load(in + in_stride), Load(in + 2 * in_stride), kFloats, out);
  }
  ForEachColumnVector(in, in_stride, rows, columns,
                      [&](size_t column, size_t row, Floats values)
                          HWY_ATTR { Store(values, out + column * out_stride + row, rows - row); });
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void Transpose(const float* in, size_t in_stride, size_t rows, size_t columns, float* out,
               size_t out_stride) {
  INGOT_DISPATCH(Transpose)(in, in_stride, rows, columns, out, out_stride);
}

void TransposeMatrices(Threads& threads, const float* in, size_t count, size_t rows, size_t columns,
                       float* out) {
  constexpr size_t kSide = 64;  // Both copies of a block fit the L1 cache.
  constexpr size_t kLeastBlocksPerThread = 8;
  const size_t width = kSide * (kSide / std::clamp<size_t>(rows, 1, kSide));
  const size_t down = DivideUp(rows, kSide);
  const size_t across = DivideUp(columns, width);
  threads.ParallelRanges(
      count * down * across, kLeastBlocksPerThread, [&](size_t low, size_t high) {
        for (size_t block = low; block < high; ++block) {
          const size_t start = block / (down * across) * rows * columns;
          const size_t row = block / across % down * kSide;
          const size_t column = block % across * width;
          Transpose(in + start + row * columns + column, columns, std::min(kSide, rows - row),
                    std::min(width, columns - column), out + start + column * rows + row, rows);
        }
      });
}

}  // namespace ingot::kernels
#endif
