#include "kernels/channelwise.h"

#include <limits>

#include "kernels/convolution.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/channelwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// For each vector of channels of one window: total = start(channel, lanes), then total =
// add(total, value, place among the weights, lanes) for each tap, then end(total, channel, lanes).
template <class Start, class Add, class End>
HWY_INLINE void FoldWindow(const WindowWalk& walk, const float* in, size_t channels,
                           const Start& start, const Add& add, const End& end) {
  const auto [first_tap, end_tap] = walk.taps();
  const size_t pixel_step = (walk.Place(1) - walk.Place(0)) * channels;
  const auto fold = [&]<size_t kVectors>(size_t first, size_t lanes) HWY_ATTR {
    Floats totals[kVectors];
    for (size_t v = 0; v < kVectors; ++v) totals[v] = start(first + v * kLanes, lanes);
    for (const WindowWalk::Line& line : walk.lines()) {
      size_t from = (line.pixel + walk.Place(first_tap)) * channels + first;
      size_t weight = (line.tap + first_tap) * channels + first;
      for (int64_t tap = first_tap; tap < end_tap; ++tap, from += pixel_step, weight += channels) {
#pragma GCC unroll 8
        for (size_t v = 0; v < kVectors; ++v) {
          totals[v] =
              add(totals[v], Load(in + from + v * kLanes, lanes), weight + v * kLanes, lanes);
        }
      }
    }
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) end(totals[v], first + v * kLanes, lanes);
  };
  // Four independent totals hide the latency of an addition.
  size_t c = 0;
  for (; c + 4 * kLanes <= channels; c += 4 * kLanes) fold.template operator()<4>(c, kLanes);
  for (; c + 2 * kLanes <= channels; c += 2 * kLanes) fold.template operator()<2>(c, kLanes);
  for (; c < channels; c += kLanes) fold.template operator()<1>(c, channels - c);
}

void PoolRange(const Pool& pool, size_t first, size_t end) {
  WindowWalk walk(pool.axes, first);
  for (size_t position = first; position < end; ++position, walk.Next()) {
    float* const out = pool.out + position * pool.channels;
    if (pool.pooling == Pooling::kMax) {
      FoldWindow(
          walk, pool.in, pool.channels,
          [](size_t, size_t) HWY_ATTR { return Splat(-std::numeric_limits<float>::infinity()); },
          [](Floats most, Floats x, size_t, size_t)
              HWY_ATTR { return hn::IfThenElse(x > most, x, most); },
          [&](Floats most, size_t c, size_t lanes) HWY_ATTR { Store(most, out + c, lanes); });
      continue;
    }
    const Floats count =
        Splat(static_cast<float>(walk.Count(pool.pooling == Pooling::kMeanWithPadding)));
    FoldWindow(
        walk, pool.in, pool.channels, [](size_t, size_t) HWY_ATTR { return Splat(0); },
        [](Floats sum, Floats x, size_t, size_t) HWY_ATTR { return sum + x; },
        [&](Floats sum, size_t c, size_t lanes) HWY_ATTR { Store(sum / count, out + c, lanes); });
  }
}

void DepthwiseRange(const Convolution& job, size_t channels, size_t first, size_t end) {
  const auto* const bias = reinterpret_cast<const float*>(job.weights);
  const float* const weights = bias + channels;
  const Ending ending{job.addend, job.residual, job.out};
  WithActivation(job.activation, [&]<Activation kActivation>() HWY_ATTR {
    WindowWalk walk(job.axes, first);
    for (size_t position = first; position < end; ++position, walk.Next()) {
      FoldWindow(
          walk, job.in, channels,
          [&](size_t c, size_t lanes) HWY_ATTR { return Load(bias + c, lanes); },
          [&](Floats sum, Floats x, size_t weight, size_t lanes)
              HWY_ATTR { return hn::MulAdd(x, Load(weights + weight, lanes), sum); },
          [&](Floats sum, size_t c, size_t lanes)
              HWY_ATTR { ending.Store<kActivation>(sum, position * channels + c, lanes); });
    }
  });
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {
namespace {

void ForEachRange(Threads& threads, size_t batch, const WindowAxes& axes, size_t channels,
                  absl::FunctionRef<void(size_t, size_t)> range) {
  constexpr size_t kLeastValuesPerThread = size_t{1} << 16;
  threads.ParallelRanges(batch * Total(axes, &WindowAxis::steps),
                         kLeastValuesPerThread / (channels * Total(axes, &WindowAxis::taps) + 1),
                         range);
}

}  // namespace

void PoolChannels(Threads& threads, const Pool& pool) {
  ForEachRange(threads, pool.batch, pool.axes, pool.channels,
               [&](size_t first, size_t end) { INGOT_DISPATCH(PoolRange)(pool, first, end); });
}

void ConvolveDepthwise(Threads& threads, const ConvolutionLayout& layout, const Convolution& job) {
  const size_t channels = layout.filters.channels;
  ForEachRange(threads, job.batch, job.axes, channels, [&](size_t first, size_t end) {
    INGOT_DISPATCH(DepthwiseRange)(job, channels, first, end);
  });
}

}  // namespace ingot::kernels
#endif
