// Grouped convolution in fp32, for parts whose columns fill only a vector or two. Copying a patch
// would cost as much as multiplying it, so this reads the pixels where they lie.

#include <array>
#include <vector>

#include "base/buffer.h"
#include "kernels/convolution.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/narrow_groups.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// Two pipes with a latency of four need eight chains of sums.
constexpr size_t kWindows = 8;
constexpr size_t kMostVectors = HWY_REGISTERS >= 32 ? 2 : 1;

// `pixels` has for each tap where each window reads it. Writes kVectors of the part's columns, from
// `column` on, for each window.
template <size_t kVectors>
HWY_NOINLINE void SumWindows(const ConvolutionLayout& layout, const std::byte* packed,
                             const float* const* pixels, size_t first_channel, size_t column,
                             float* sums) {
  const size_t channels = layout.filters.channels / layout.parts;
  const size_t width = layout.narrow_width();
  const float* const bias = reinterpret_cast<const float*>(packed) + column;
  const float* weights = bias + width;
  Floats totals[kWindows * kVectors];
#pragma GCC unroll 16
  for (size_t i = 0; i < kWindows * kVectors; ++i) totals[i] = Load(bias + i % kVectors * kLanes);
  for (const float* const end = weights + layout.part.channels * width; weights != end;
       pixels += kWindows) {
#pragma GCC unroll 4
    for (size_t c = first_channel; c < first_channel + channels; ++c, weights += width) {
#pragma GCC unroll 16
      for (size_t i = 0; i < kWindows * kVectors; ++i) {
        totals[i] = hn::MulAdd(Splat(pixels[i / kVectors][c]),
                               Load(weights + i % kVectors * kLanes), totals[i]);
      }
    }
  }
#pragma GCC unroll 16
  for (size_t i = 0; i < kWindows * kVectors; ++i)
    Store(totals[i], sums + (i / kVectors * kMostVectors + i % kVectors) * kLanes);
}

// Of the windows from `first` on, whose pixels are given kWindows at a time.
void ConvolvePart(const ConvolutionLayout& layout, const Convolution& job, size_t part,
                  const float* const* pixels, size_t first, size_t count) {
  const size_t channels = layout.filters.channels / layout.parts;
  const size_t taps = layout.part.channels / channels;
  const Ending ending{job.addend, job.residual, job.out};
  float sums[kWindows * kMostVectors * kLanes];
  for (size_t column = 0; column < layout.part.columns; column += kMostVectors * kLanes) {
    const size_t columns = std::min(kMostVectors * kLanes, layout.part.columns - column);
    const auto sum = std::array{&SumWindows<1>, &SumWindows<kMostVectors>}[(columns - 1) / kLanes];
    for (size_t done = 0; done < count; done += kWindows) {
      sum(layout, job.weights + part * layout.part_bytes, pixels + done * taps, part * channels,
          column, sums);
      const size_t stride = layout.filters.columns;
      const size_t corner = (first + done) * stride + part * layout.part.columns + column;
      WithActivation(job.activation, [&]<Activation kActivation>() HWY_ATTR {
        for (size_t w = 0; w < std::min(kWindows, count - done); ++w) {
          ForEachVector(columns, [&](size_t c, size_t lanes) HWY_ATTR {
            ending.Store<kActivation>(Load(sums + w * kMostVectors * kLanes + c),
                                      corner + w * stride + c, lanes);
          });
        }
      });
    }
  }
}

void ConvolveWindows(const ConvolutionLayout& layout, const Convolution& job, size_t first,
                     size_t end) {
  // Enough to pay for bringing a part's weights into the L1 cache.
  constexpr size_t kBlock = 4 * kWindows;
  const size_t taps = Total(job.axes, &WindowAxis::taps);
  const std::vector<float> zeros(layout.filters.channels);
  thread_local Buffer buffer;
  const float** const pixels = buffer.Reserve<const float*>(kBlock * taps);
  WindowWalk walk(job.axes, first);
  for (; first < end; first += kBlock) {
    const size_t count = std::min(kBlock, end - first);
    std::fill_n(pixels, kBlock * taps, zeros.data());
    for (size_t w = 0; w < count; ++w, walk.Next()) {
      walk.ForEachTap([&](size_t pixel, size_t tap) {
        pixels[(w / kWindows * taps + tap) * kWindows + w % kWindows] =
            job.in + pixel * zeros.size();
      });
    }
    for (size_t part = 0; part < layout.parts; ++part)
      ConvolvePart(layout, job, part, pixels, first, count);
  }
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void ConvolveNarrowGroups(Threads& threads, const ConvolutionLayout& layout,
                          const Convolution& job) {
  constexpr size_t kLeastWindows = 16;
  threads.ParallelRanges(
      job.batch * Total(job.axes, &WindowAxis::steps), kLeastWindows,
      [&](size_t first, size_t end) { INGOT_DISPATCH(ConvolveWindows)(layout, job, first, end); });
}

}  // namespace ingot::kernels
#endif
