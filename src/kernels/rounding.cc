#include "kernels/rounding.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rounding.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<int16_t> kShorts;
inline constexpr hn::ScalableTag<int8_t> kBytes;

// Smaller values would have squares that underflow, and so a norm that does not bound them.
constexpr float kSmallestStep = 1e-20f;

template <size_t kCount>
HWY_INLINE void LoadBalanced(const Rounding& rounding, std::span<const float> row, size_t first,
                             Floats (&block)[kCount]) {
  if (first + kCount * kLanes <= row.size()) {
    for (size_t v = 0; v < kCount; ++v) block[v] = Load(&row[first + v * kLanes]);
  } else {
    for (size_t v = 0, i = first; v < kCount; ++v, i += kLanes) {
      block[v] = i < row.size() ? Load(&row[i], row.size() - i) : Splat(0);
    }
  }
  for (size_t v = 0, i = first; v < kCount; ++v, i += kLanes) {
    block[v] = hn::MulAdd(block[v], Load(rounding.scale + i), Load(rounding.shift + i));
  }
}

HWY_INLINE hn::Vec<decltype(kShorts)> RoundToShorts(const float* values, Floats inverse_step) {
  return hn::ConcatEven(kShorts,
                        hn::BitCast(kShorts, RoundedBits(Load(values + kLanes), inverse_step)),
                        hn::BitCast(kShorts, RoundedBits(Load(values), inverse_step)));
}

void RoundToInt16(const Rounding rounding, std::span<const float> row, float* scratch,
                  std::byte* out) {
  const size_t padded = rounding.padded;
  Floats largest[2] = {Splat(0), Splat(0)};
  Floats squares[2] = {Splat(0), Splat(0)};
  for (size_t i = 0; i < padded; i += 2 * kLanes) {
    Floats pair[2];
    LoadBalanced(rounding, row, i, pair);
    for (size_t v = 0; v < 2; ++v) {
      largest[v] = hn::Max(largest[v], hn::Abs(pair[v]));
      squares[v] = hn::MulAdd(pair[v], pair[v], squares[v]);
      Store(pair[v], scratch + i + v * kLanes);
    }
  }
  const float norm = std::sqrt(hn::ReduceSum(kFloats, squares[0] + squares[1]));
  const float peak = hn::ReduceMax(kFloats, hn::Max(largest[0], largest[1]));
  const float step =
      std::max({peak / kLargestInt16, norm / LargestInt16Norm(padded), kSmallestStep});

  const Floats inverse_step = Splat(1 / step);
  Ints products = hn::Zero(kInts);
  for (size_t i = 0; i < padded; i += 2 * kLanes) {
    const auto shorts = RoundToShorts(scratch + i, inverse_step);
    hn::Store(shorts, kShorts, reinterpret_cast<int16_t*>(out) + i);
    const auto partners = hn::BitCast(kShorts, hn::Reverse2(kInts, hn::BitCast(kInts, shorts)));
    products += hn::WidenMulPairwiseAdd(kInts, shorts, partners);
  }
  // Odd lanes repeat the even ones.
  const RowTrailer trailer{hn::ReduceSum(kInts, hn::OddEven(hn::Zero(kInts), products)),
                           std::isfinite(norm) ? step : std::numeric_limits<float>::quiet_NaN()};
  std::memcpy(out + padded * sizeof(int16_t), &trailer, sizeof(trailer));
}

// One stage of the Hadamard transform, between lanes that are kDistance apart.
template <size_t kDistance>
HWY_INLINE Floats MixLanes(Floats x) {
  if constexpr (kDistance >= kLanes) {
    return x;
  } else {
    const Ints lane = hn::Iota(kInts, 0);
    const Ints distance = hn::Set(kInts, kDistance);
    const Floats partner = hn::TableLookupLanes(x, hn::IndicesFromVec(kFloats, lane ^ distance));
    const auto upper = hn::RebindMask(kFloats, hn::TestBit(lane, distance));
    return MixLanes<2 * kDistance>(
        hn::MulAdd(x, hn::IfThenElse(upper, Splat(-1), Splat(1)), partner));
  }
}

// The transform is left unnormalised: the step carries its factor of 1 / sqrt(kRotationBlock).
void RoundToInt8(const Rounding rounding, std::span<const float> row, float* scratch,
                 std::byte* out) {
  const size_t padded = rounding.padded;
  constexpr size_t kVectors = kRotationBlock / kLanes;
  Floats largest = Splat(0);
  Floats witness = Splat(0);  // Every output of a block is non-finite if any input is.
  for (size_t i = 0; i < padded; i += kRotationBlock) {
    Floats block[kVectors];
    LoadBalanced(rounding, row, i, block);
#pragma GCC unroll 8
    for (size_t distance = 1; distance < kVectors; distance *= 2) {
#pragma GCC unroll 32
      for (size_t v = 0; v < kVectors; ++v) {
        if ((v & distance) != 0) continue;
        const Floats low = block[v];
        block[v] = low + block[v + distance];
        block[v + distance] = low - block[v + distance];
      }
    }
#pragma GCC unroll 32
    for (size_t v = 0; v < kVectors; ++v) {
      block[v] = MixLanes<1>(block[v]);
      largest = hn::Max(largest, hn::Abs(block[v]));
      Store(block[v], scratch + i + v * kLanes);
    }
    witness += block[0];
  }
  const float step = std::max(hn::ReduceMax(kFloats, largest) / 127, kSmallestStep);

  const Floats inverse_step = Splat(1 / step);
  const auto offset = hn::Set(kBytes, rounding.as_unsigned ? -128 : 0);
  for (size_t i = 0; i < padded; i += 4 * kLanes) {
    const auto bytes = hn::OrderedDemote2To(kBytes, RoundToShorts(scratch + i, inverse_step),
                                            RoundToShorts(scratch + i + 2 * kLanes, inverse_step));
    hn::Store(bytes ^ offset, kBytes, reinterpret_cast<int8_t*>(out) + i);
  }
  const bool finite = hn::AllTrue(kFloats, hn::IsFinite(witness));
  const RowTrailer trailer{0, finite ? step / std::sqrt(float{kRotationBlock})
                                     : std::numeric_limits<float>::quiet_NaN()};
  std::memcpy(out + padded, &trailer, sizeof(trailer));
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

size_t PaddedChannels(Compute compute, size_t channels) {
  if (compute == Compute::kFp32) return channels;
  return RoundUp(channels, compute == Compute::kInt8 ? kRotationBlock : kCacheLine / 2);
}

void RoundRow(const Rounding& rounding, std::span<const float> row, float* scratch,
              std::byte* out) {
  const auto round = rounding.compute == Compute::kInt8 ? INGOT_DISPATCH(RoundToInt8)
                                                        : INGOT_DISPATCH(RoundToInt16);
  round(rounding, row, scratch, out);
}

}  // namespace ingot::kernels
#endif
