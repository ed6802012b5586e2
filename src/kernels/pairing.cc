#include "kernels/pairing.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <random>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pairing.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// The largest power of two that is no more than x, or 0 for a subnormal.
HWY_INLINE float PowerBelow(float x) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(x) & 0x7f800000U);
}

HWY_INLINE float InverseOrZero(float x) { return x != 0 ? 1 / x : 0; }

bool PairRow(std::span<const float> row, const float* scale, float* out) {
  Floats squares[2] = {Splat(0), Splat(0)};
  Floats products[2] = {Splat(0), Splat(0)};
  Floats bits = Splat(0);
  const auto take = [&](size_t chain, size_t i, size_t lanes) HWY_ATTR {
    const Floats x = Load(&row[i], lanes) * Load(scale + i);
    squares[chain] = hn::MulAdd(x, x, squares[chain]);
    products[chain] = hn::MulAdd(x, hn::Reverse2(kFloats, x), products[chain]);
    bits = hn::Or(bits, x);
    Store(x, out + i, lanes);
  };
  size_t done = 0;
  for (; done + 2 * kLanes <= row.size(); done += 2 * kLanes) {
    take(0, done, kLanes);
    take(1, done + kLanes, kLanes);
  }
  ForEachVector(row.size() - done,
                [&](size_t i, size_t lanes) HWY_ATTR { take(0, done + i, lanes); });

  const float mean =
      hn::ReduceSum(kFloats, squares[0] + squares[1]) / static_cast<float>(row.size());
  const bool in_range = mean > 0x1p-80f && mean < 0x1p80f;
  const bool is_zero = hn::AllTrue(kFloats, bits == Splat(0));
  // A huge row is scaled down too, since the weights may have been scaled up.
  const float step = in_range ? PowerBelow(std::sqrt(mean)) : mean < 1 ? 1 : 0x1p64f;
  const float inverse = 1 / step;
  ForEachVector(row.size(), [&](size_t i, size_t lanes) HWY_ATTR {
    Store(Load(out + i, lanes) * Splat(inverse), out + i, lanes);
  });
  RowTrailer trailer{0, is_zero ? 0 : step};
  if (in_range) {
    // Both members of a pair have counted their product.
    const float term = hn::ReduceSum(kFloats, products[0] + products[1]) / 2;
    trailer.winograd_term = std::bit_cast<int32_t>(term * inverse * inverse);
  }
  std::memcpy(out + row.size(), &trailer, sizeof(trailer));
  return in_range || is_zero;
}

// Finds the scales of a packed matrix, and applies them. Sizes are mean magnitudes.
class Scaling {
 public:
  Scaling(Threads& threads, const WeightLayout& layout, std::byte* packed)
      : threads_(threads),
        layout_(layout),
        packed_(packed),
        channel_factors_(layout.channels, 1.0f),
        column_sizes_(layout.panels * kWidth) {}

  // Whether the scales leave few weights far smaller than the others in their column.
  bool Find() {
    MeasureColumns();
    if (!std::ranges::all_of(column_sizes_, IsSafe)) return false;
    const std::vector<float> sizes = ChannelSizes();
    if (!std::ranges::all_of(sizes, IsSafe)) return false;
    // Random signs keep the identity's own terms small where inputs are all positive.
    std::mt19937 signs;
    const float largest = PowerBelow(std::ranges::max(sizes));  // So that no input grows.
    for (size_t k = 0; k < sizes.size(); ++k)
      channel_factors_[k] =
          InverseOrZero(PowerBelow(sizes[k])) * (signs() % 2 == 0 ? largest : -largest);
    MeasureColumns();
    return std::ranges::all_of(column_sizes_, IsSafe) && IsDense();
  }

  void Apply() const {
    std::ranges::transform(channel_factors_, reinterpret_cast<float*>(packed_), InverseOrZero);
    ForEachVectorOfColumns([&](size_t column, float* weights) HWY_ATTR {
      float* const steps = weights - kWidth;
      std::transform(&column_sizes_[column], &column_sizes_[column] + kLanes, steps, PowerBelow);
      const Floats inverse = InversesOrZero(steps);
      const auto scale = [&](size_t k) HWY_ATTR {
        const Floats scaled = Scaled(weights, k) * inverse;
        Store(scaled, weights + k * kWidth);
        return scaled;
      };
      // In blocks, so that this sum is more exact than the tile's.
      constexpr size_t kBlock = 64;
      Floats start = Splat(0);
      for (size_t first = 0; first < layout_.channels; first += kBlock) {
        Floats sum = Splat(0);
        for (size_t k = first; k < std::min(first + kBlock, layout_.channels); k += 2)
          sum = hn::MulAdd(scale(k), scale(k + 1), sum);
        start -= sum;
      }
      if (column % kWidth < layout_.tiles->paired->winograd_columns) Store(start, steps - kWidth);
    });
  }

 private:
  static constexpr size_t kWidth = kTileVectors * kLanes;

  static bool IsSafe(float size) { return size == 0 || (size > 0x1p-100f && size < 0x1p40f); }

  static HWY_INLINE Floats InversesOrZero(const float* values) {
    return hn::IfThenZeroElse(Load(values) == Splat(0), Splat(1) / Load(values));
  }

  float* WeightsOf(size_t column) const {
    std::byte* panel = packed_ + layout_.panel_offset + column / kWidth * layout_.panel_bytes;
    return reinterpret_cast<float*>(panel) + WeightLayout::kHeaderRows * kWidth + column % kWidth;
  }

  HWY_INLINE Floats Scaled(const float* weights, size_t k) const {
    return Load(weights + k * kWidth) * Splat(channel_factors_[k]);
  }

  template <class Body>
  void ForEachVectorOfColumns(const Body& body) const {
    threads_.ParallelFor(layout_.panels, [&](size_t panel) HWY_ATTR {
      for (size_t column = panel * kWidth; column < (panel + 1) * kWidth; column += kLanes)
        body(column, WeightsOf(column));
    });
  }

  void MeasureColumns() {
    ForEachVectorOfColumns([&](size_t column, const float* weights) HWY_ATTR {
      Floats sum = Splat(0);
      for (size_t k = 0; k < layout_.channels; ++k) sum += hn::Abs(Scaled(weights, k));
      // A sum that vanishes in the division must not pass for a column of zeros.
      const Floats mean = sum / Splat(static_cast<float>(layout_.channels));
      Store(hn::IfThenElse(mean == Splat(0), sum, mean), &column_sizes_[column]);
    });
  }

  // With every column at the same size.
  std::vector<float> ChannelSizes() const {
    std::vector<float> sizes(layout_.channels);
    threads_.ParallelRanges(sizes.size(), 64, [&](size_t first, size_t end) HWY_ATTR {
      for (size_t column = 0; column < layout_.columns; column += kWidth) {
        const float* const weights = WeightsOf(column);
        Floats inverses[kTileVectors];
        for (size_t v = 0; v < kTileVectors; ++v)
          inverses[v] = InversesOrZero(&column_sizes_[column + v * kLanes]);
        for (size_t k = first; k < end; ++k) {
          Floats sum = Splat(0);
          for (size_t v = 0; v < kTileVectors; ++v)
            sum = hn::MulAdd(hn::Abs(Load(weights + k * kWidth + v * kLanes)), inverses[v], sum);
          sizes[k] += hn::ReduceSum(kFloats, sum);
        }
      }
    });
    return sizes;
  }

  // Of normally distributed weights, 2% are tiny by this measure.
  bool IsDense() const {
    const auto live = std::ranges::count_if(channel_factors_, [](float x) { return x != 0; });
    const Floats most = Splat(static_cast<float>(live) / 4);
    std::atomic<bool> dense = true;
    ForEachVectorOfColumns([&](size_t column, const float* weights) HWY_ATTR {
      const Floats least = Load(&column_sizes_[column]) * Splat(1.0f / 32);
      Floats tiny = Splat(0);
      for (size_t k = 0; k < layout_.channels; ++k) {
        if (channel_factors_[k] == 0) continue;
        tiny += hn::IfThenElseZero(hn::Abs(Scaled(weights, k)) < least, Splat(1));
      }
      if (!hn::AllFalse(kFloats, tiny > most)) dense = false;
    });
    return dense;
  }

  Threads& threads_;
  const WeightLayout& layout_;
  std::byte* packed_;
  std::vector<float> channel_factors_;  // Of the weights; the inputs get their inverses.
  std::vector<float> column_sizes_;
};

bool ScaleWeights(Threads& threads, const WeightLayout& layout, std::byte* packed) {
  Scaling scaling(threads, layout, packed);
  if (!scaling.Find()) return false;
  scaling.Apply();
  return true;
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void PairWeights(Threads& threads, const WeightLayout& layout, std::byte* packed) {
  if (layout.may_pair && INGOT_DISPATCH(ScaleWeights)(threads, layout, packed))
    packed[layout.shift_offset] = std::byte{1};
}

bool IsPaired(const WeightLayout& layout, const std::byte* packed) {
  return layout.may_pair && packed[layout.shift_offset] != std::byte{0};
}

bool PairRow(std::span<const float> row, const std::byte* packed, std::byte* out) {
  return INGOT_DISPATCH(PairRow)(row, reinterpret_cast<const float*>(packed),
                                 reinterpret_cast<float*>(out));
}

}  // namespace ingot::kernels
#endif
