#include "kernels/pixels.h"

#include "base/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pixels.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

inline constexpr hn::Rebind<uint8_t, decltype(kInts)> kNarrow;

template <class D>
HWY_INLINE auto RoundedToBytes(D tag, hn::Vec<D> sums) {
  const auto half = hn::Set(tag, 1 << (kPixelWeightBits - 1));
  return hn::DemoteTo(hn::Rebind<uint8_t, D>(), hn::ShiftRight<kPixelWeightBits>(sums + half));
}

// Adds the pixels of a vector, and stores the one that results.
template <class D>
HWY_INLINE void StoreTotal(D tag, hn::Vec<D> sums, uint8_t* out) {
  if constexpr (HWY_MAX_LANES_D(D) == kPixelBytes) {
    hn::StoreU(RoundedToBytes(tag, sums), hn::Rebind<uint8_t, D>(), out);
  } else {
    const hn::Half<D> half;
    StoreTotal(half, hn::LowerHalf(half, sums) + hn::UpperHalf(half, sums), out);
  }
}

void MixPixels(std::span<const PixelTaps> all_taps, const uint8_t* row, uint8_t* out) {
  for (const PixelTaps& taps : all_taps) {
    const uint8_t* const first = row + taps.first * kPixelBytes;
    Ints sums = hn::Zero(kInts);
    for (size_t i = 0; i < taps.weights.size(); i += kLanes) {
      sums +=
          hn::PromoteTo(kInts, hn::LoadU(kNarrow, first + i)) * hn::LoadU(kInts, &taps.weights[i]);
    }
    StoreTotal(kInts, sums, out);
    out += kPixelBytes;
  }
}

void MixRows(const PixelTaps& taps, const uint8_t* rows, std::span<uint8_t> out) {
  ForEachVector(out.size(), [&](size_t i, size_t lanes) HWY_ATTR {
    const uint8_t* from = rows + taps.first * out.size() + i;
    Ints sums = hn::Zero(kInts);
    for (const int32_t weight : taps.weights) {
      sums += hn::PromoteTo(kInts, hn::LoadN(kNarrow, from, lanes)) * hn::Set(kInts, weight);
      from += out.size();
    }
    hn::StoreN(RoundedToBytes(kInts, sums), kNarrow, &out[i], lanes);
  });
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

PixelTaps ForEachByte(const PixelTaps& taps) {
  PixelTaps bytes{taps.first,
                  std::vector<int32_t>(RoundUp(taps.weights.size(), kPixelsAtOnce) * kPixelBytes)};
  for (size_t i = 0; i < taps.weights.size() * kPixelBytes; ++i)
    bytes.weights[i] = taps.weights[i / kPixelBytes];
  return bytes;
}

void MixPixels(std::span<const PixelTaps> all_taps, const uint8_t* row, uint8_t* out) {
  INGOT_DISPATCH(MixPixels)(all_taps, row, out);
}

void MixRows(const PixelTaps& taps, const uint8_t* rows, std::span<uint8_t> out) {
  INGOT_DISPATCH(MixRows)(taps, rows, out);
}

}  // namespace ingot::kernels
#endif
