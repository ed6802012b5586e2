#include "kernels/channelwise.h"

#include <limits>

#include "kernels/convolution.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/channelwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// How many values apart neighbouring pixels, taps and windows are.
struct Strides {
  Strides(const WindowAxes& axes, size_t channels)
      : channels(channels),
        tap(axes.back().dilation * channels),
        window(axes.back().stride * channels) {}

  size_t channels;
  size_t tap;
  size_t window;
};

struct Unchanged {
  HWY_INLINE Floats operator()(Floats total) const { return total; }
};

// For kWindows windows that are alike, and kVectors of their channels from `first` on: total =
// start(channel, lanes), then total = add(total, value, place among the weights, lanes) for each
// tap, and end(total) is stored.
template <size_t kWindows, size_t kVectors, class Start, class Add, class End>
HWY_INLINE void FoldBlock(const WindowWalk& walk, const float* in, const Strides strides,
                          size_t first, size_t lanes, const Start& start, const Add& add,
                          const End& end, float* out) {
  const auto [first_tap, end_tap] = walk.taps();
  Floats totals[kWindows * kVectors];
#pragma GCC unroll 16
  for (size_t i = 0; i < kWindows * kVectors; ++i)
    totals[i] = start(first + i / kWindows * kLanes, lanes);
  for (const WindowWalk::Line& line : walk.lines()) {
    size_t from = (line.pixel + walk.Place(first_tap)) * strides.channels + first;
    size_t weight = (line.tap + first_tap) * strides.channels + first;
    for (int64_t tap = first_tap; tap < end_tap;
         ++tap, from += strides.tap, weight += strides.channels) {
#pragma GCC unroll 16
      for (size_t i = 0; i < kWindows * kVectors; ++i) {
        const size_t c = i / kWindows * kLanes;
        totals[i] = add(totals[i], Load(in + from + i % kWindows * strides.window + c, lanes),
                        weight + c, lanes);
      }
    }
  }
#pragma GCC unroll 16
  for (size_t i = 0; i < kWindows * kVectors; ++i)
    Store(end(totals[i]), out + i % kWindows * strides.channels + first + i / kWindows * kLanes,
          lanes);
}

// Folds the windows from `first` to `end` into `out`, a few at a time so that they share the loads
// of their weights, and after each few calls finish(walk, place in `out`, how many values).
template <class Start, class Add, class Finish, class End = Unchanged>
HWY_INLINE void Fold(const WindowAxes& axes, const float* in, size_t channels, size_t first,
                     size_t end, float* out, const Start& start, const Add& add,
                     const Finish& finish, const End& end_total = {}) {
  constexpr size_t kTotals = HWY_REGISTERS / 2;
  constexpr size_t kTogether = 4;
  const Strides strides(axes, channels);
  WindowWalk walk(axes, first);
  const auto fold = [&]<size_t kWindows>(float* to) HWY_ATTR {
    constexpr size_t kMost = std::min<size_t>(kTotals / kWindows, 8);
    size_t c = 0;
    for (; c + kMost * kLanes <= channels; c += kMost * kLanes)
      FoldBlock<kWindows, kMost>(walk, in, strides, c, kLanes, start, add, end_total, to);
    for (; c + 2 * kLanes <= channels; c += 2 * kLanes)
      FoldBlock<kWindows, 2>(walk, in, strides, c, kLanes, start, add, end_total, to);
    for (; c < channels; c += kLanes)
      FoldBlock<kWindows, 1>(walk, in, strides, c, channels - c, start, add, end_total, to);
  };
  for (size_t position = first; position < end;) {
    const size_t alike = std::min<size_t>(walk.Alike(), end - position);
    for (size_t left = alike, count = 0; left > 0; left -= count, position += count) {
      count = left >= kTogether ? kTogether : 1;
      float* const to = out + position * channels;
      count == 1 ? fold.template operator()<1>(to) : fold.template operator()<kTogether>(to);
      finish(walk, position * channels, count * channels);
      walk.Next(static_cast<int64_t>(count));
    }
  }
}

HWY_FLATTEN void PoolRange(const Pool& pool, size_t first, size_t end) {
  if (pool.pooling == Pooling::kMax) {
    return Fold(
        pool.axes, pool.in, pool.channels, first, end, pool.out,
        [](size_t, size_t) HWY_ATTR { return Splat(-std::numeric_limits<float>::infinity()); },
        [](Floats most, Floats x, size_t, size_t)
            HWY_ATTR { return hn::IfThenElse(x > most, x, most); },
        [](const WindowWalk&, size_t, size_t) {});
  }
  Fold(
      pool.axes, pool.in, pool.channels, first, end, pool.out,
      [](size_t, size_t) HWY_ATTR { return Splat(0); },
      [](Floats sum, Floats x, size_t, size_t) HWY_ATTR { return sum + x; },
      [&](const WindowWalk& walk, size_t at, size_t size) HWY_ATTR {
        const Floats count =
            Splat(static_cast<float>(walk.Count(pool.pooling == Pooling::kMeanWithPadding)));
        float* const sums = pool.out + at;
        ForEachVector(size, [&](size_t i, size_t lanes) HWY_ATTR {
          Store(Load(sums + i, lanes) / count, sums + i, lanes);
        });
      });
}

HWY_NOINLINE HWY_FLATTEN void FinishSums(const Convolution& job, size_t at, size_t size) {
  const Ending ending{job.addend, job.residual, job.out};
  WithActivation(job.activation, [&]<Activation kActivation>() HWY_ATTR {
    ForEachVector(size, [&](size_t i, size_t lanes) HWY_ATTR {
      ending.Store<kActivation>(Load(ending.out + at + i, lanes), at + i, lanes);
    });
  });
}

HWY_FLATTEN void DepthwiseRange(const Convolution& job, size_t channels, size_t first, size_t end) {
  const auto* const bias = reinterpret_cast<const float*>(job.weights);
  const float* const weights = bias + channels;
  // An activation that only clamps needs no second pass.
  using enum Activation;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const bool rectifies = job.activation == kRelu || job.activation == kRelu6;
  const bool is_plain =
      (job.activation == kNone || rectifies) && job.addend == nullptr && job.residual == nullptr;
  const Floats low = Splat(is_plain && rectifies ? 0 : -kInfinity);
  const Floats high = Splat(is_plain && job.activation == kRelu6 ? 6 : kInfinity);
  Fold(
      job.axes, job.in, channels, first, end, job.out,
      [=](size_t c, size_t lanes) HWY_ATTR { return Load(bias + c, lanes); },
      [=](Floats sum, Floats x, size_t weight, size_t lanes)
          HWY_ATTR { return hn::MulAdd(x, Load(weights + weight, lanes), sum); },
      [&](const WindowWalk&, size_t at, size_t size) HWY_ATTR {
        if (!is_plain) FinishSums(job, at, size);
      },
      [=](Floats sum) HWY_ATTR {
        return hn::IfThenElse(sum < low, low, hn::IfThenElse(sum > high, high, sum));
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
