#include "kernels/rounding.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/buffer.h"
#include "base/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rounding.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<int16_t> kShorts;
inline constexpr hn::ScalableTag<int8_t> kBytes;

template <size_t kCount>
HWY_INLINE void LoadBalanced(const Rounding& rounding, const RowToRound& job, size_t first,
                             Floats (&block)[kCount]) {
  const std::span<const float> row = job.values;
  if (first + kCount * kLanes <= row.size()) {
    for (size_t v = 0; v < kCount; ++v) block[v] = Load(&row[first + v * kLanes]);
  } else {
    for (size_t v = 0, i = first; v < kCount; ++v, i += kLanes) {
      block[v] = i < row.size() ? Load(&row[i], row.size() - i) : Splat(0);
    }
  }
  for (size_t v = 0, i = job.first_channel + first; v < kCount; ++v, i += kLanes) {
    block[v] = hn::MulAdd(block[v], Load(rounding.scale + i), Load(rounding.shift + i));
  }
}

HWY_INLINE hn::Vec<decltype(kShorts)> RoundToShorts(const float* values, Floats inverse_step) {
  return hn::ConcatEven(kShorts,
                        hn::BitCast(kShorts, RoundedBits(Load(values + kLanes), inverse_step)),
                        hn::BitCast(kShorts, RoundedBits(Load(values), inverse_step)));
}

// Of at most kLanes rows.
void RoundToInt16(const Rounding rounding, std::span<const RowToRound> rows, float* scratch) {
  const size_t padded = rounding.padded;
  const auto plus = [](auto a, auto b) HWY_ATTR { return a + b; };
  Floats peaks[kLanes];
  Floats squares[kLanes];
  Ints products[kLanes];
  for (size_t r = 0; r < kLanes; ++r) {
    Floats peak = Splat(0);
    Floats square[2] = {Splat(0), Splat(0)};
    const RowToRound row = rows[std::min(r, rows.size() - 1)];
    for (size_t i = 0; i < padded && r < rows.size(); i += 2 * kLanes) {
      Floats pair[2];
      LoadBalanced(rounding, row, i, pair);
      peak = hn::Max(peak, hn::Max(hn::Abs(pair[0]), hn::Abs(pair[1])));
      for (size_t v = 0; v < 2; ++v) {
        square[v] = hn::MulAdd(pair[v], pair[v], square[v]);
        Store(pair[v], scratch + r * padded + i + v * kLanes);
      }
    }
    peaks[r] = peak;
    squares[r] = square[0] + square[1];
    products[r] = hn::Zero(kInts);
  }
  const Floats step = Int16Steps(
      ReduceEach(kFloats, peaks, [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); }),
      ReduceEach(kFloats, squares, plus), padded);
  float steps[kLanes];
  float inverses[kLanes];
  Store(step, steps);
  Store(Splat(1) / step, inverses);

  for (size_t r = 0; r < rows.size(); ++r) {
    const Floats inverse = Splat(inverses[r]);
    auto* const out = reinterpret_cast<int16_t*>(rows[r].out);
    Ints sum = hn::Zero(kInts);
    for (size_t i = 0; i < padded; i += 2 * kLanes) {
      const auto shorts = RoundToShorts(scratch + r * padded + i, inverse);
      hn::Store(shorts, kShorts, out + i);
      const auto partners = hn::BitCast(kShorts, hn::Reverse2(kInts, hn::BitCast(kInts, shorts)));
      sum += hn::WidenMulPairwiseAdd(kInts, shorts, partners);
    }
    products[r] = hn::OddEven(hn::Zero(kInts), sum);  // Odd lanes repeat the even ones.
  }
  int32_t terms[kLanes];
  hn::StoreU(ReduceEach(kInts, products, plus), kInts, terms);
  for (size_t r = 0; r < rows.size(); ++r) {
    const RowTrailer trailer{terms[r], steps[r]};
    std::memcpy(rows[r].out + padded * sizeof(int16_t), &trailer, sizeof(trailer));
  }
}

// The stages of the Hadamard transform between lanes that are kDistance apart, or further. Each
// goes over all vectors before the next, which would otherwise wait for it.
template <size_t kDistance, size_t kCount>
HWY_INLINE void MixLanes(Floats (&block)[kCount]) {
  if constexpr (kDistance < kLanes) {
    const Ints lane = hn::Iota(kInts, 0);
    const Ints distance = hn::Set(kInts, kDistance);
    const auto partners = hn::IndicesFromVec(kFloats, lane ^ distance);
    const Floats signs =
        hn::IfThenElse(hn::RebindMask(kFloats, hn::TestBit(lane, distance)), Splat(-1), Splat(1));
#pragma GCC unroll 32
    for (Floats& x : block) x = hn::MulAdd(x, signs, hn::TableLookupLanes(x, partners));
    MixLanes<2 * kDistance>(block);
  }
}

// The transform is left unnormalised: the step carries its factor of 1 / sqrt(kRotationBlock).
// Returns the largest magnitudes, which are NaN if the row is not finite.
HWY_INLINE Floats Rotate(const Rounding& rounding, const RowToRound row, float* out) {
  constexpr size_t kVectors = kRotationBlock / kLanes;
  Floats largest[2] = {Splat(0), Splat(0)};
  Floats witness = Splat(0);  // Every output of a block is non-finite if any input is.
  for (size_t i = 0; i < rounding.padded; i += kRotationBlock) {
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
    MixLanes<1>(block);
#pragma GCC unroll 32
    for (size_t v = 0; v < kVectors; ++v) {
      largest[v % 2] = hn::Max(largest[v % 2], hn::Abs(block[v]));
      Store(block[v], out + i + v * kLanes);
    }
    witness += block[0];
  }
  return hn::MulAdd(witness, Splat(0), hn::Max(largest[0], largest[1]));
}

// Of at most kLanes rows.
void RoundToInt8(const Rounding rounding, std::span<const RowToRound> rows, float* scratch) {
  const size_t padded = rounding.padded;
  Floats peaks[kLanes];
  for (size_t r = 0; r < kLanes; ++r)
    peaks[r] = r < rows.size() ? Rotate(rounding, rows[r], scratch + r * padded) : Splat(0);
  // Magnitudes order as their bits do, and a NaN is then the largest on every target.
  const auto larger = [](Floats a, Floats b) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(kFloats)> bits;
    return hn::BitCast(kFloats, hn::Max(hn::BitCast(bits, a), hn::BitCast(bits, b)));
  };
  const Floats peak = ReduceEach(kFloats, peaks, larger);
  const Floats step = hn::MulAdd(peak, Splat(0), hn::Max(peak / Splat(127), Splat(kSmallestStep)));
  float steps[kLanes];
  float inverses[kLanes];
  Store(step * Splat(1 / std::sqrt(float{kRotationBlock})), steps);
  Store(Splat(1) / step, inverses);

  const auto offset = hn::Set(kBytes, rounding.as_unsigned ? -128 : 0);
  for (size_t r = 0; r < rows.size(); ++r) {
    const Floats inverse = Splat(inverses[r]);
    const float* const values = scratch + r * padded;
    std::byte* const out = rows[r].out;
    for (size_t i = 0; i < padded; i += 4 * kLanes) {
      const auto bytes = hn::OrderedDemote2To(kBytes, RoundToShorts(values + i, inverse),
                                              RoundToShorts(values + i + 2 * kLanes, inverse));
      hn::Store(bytes ^ offset, kBytes, reinterpret_cast<int8_t*>(out) + i);
    }
    const RowTrailer trailer{0, steps[r]};
    std::memcpy(out + padded, &trailer, sizeof(trailer));
  }
}

void RoundRows(const Rounding& rounding, std::span<const RowToRound> rows, float* scratch) {
  const auto round = rounding.compute == Compute::kInt8 ? RoundToInt8 : RoundToInt16;
  for (size_t first = 0; first < rows.size(); first += kLanes) {
    round(rounding, rows.subspan(first, std::min(kLanes, rows.size() - first)), scratch);
  }
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

size_t PaddedChannels(Compute compute, size_t channels) {
  if (compute == Compute::kFp32) return channels;
  return RoundUp(channels, compute == Compute::kInt8 ? kRotationBlock : kCacheLine / 2);
}

Rounder::Rounder(const Rounding& rounding) : rounding_(rounding) {
  thread_local Buffer buffer;
  scratch_ = buffer.Reserve<float>(group_.size() * rounding.padded);
}

void Rounder::Flush() {
  INGOT_DISPATCH(RoundRows)(rounding_, std::span(group_).first(std::exchange(count_, 0)), scratch_);
}

}  // namespace ingot::kernels
#endif
