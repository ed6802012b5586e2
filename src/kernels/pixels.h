#pragma once

// Weighted sums of 8-bit pixels with four channels, in fixed point.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ingot::kernels {

inline constexpr size_t kPixelBytes = 4;
// A weight of 1. Sums of 8-bit values then have two bits to spare for overshoot.
inline constexpr int kPixelWeightBits = 22;
// MixPixels() reads this many pixels at once, so a row must be followed by readable memory.
inline constexpr size_t kPixelsAtOnce = 4;

// The neighbours that make one output.
struct PixelTaps {
  size_t first;
  std::vector<int32_t> weights;
};

// The form that MixPixels() takes: a weight for each byte of a whole number of reads.
PixelTaps ForEachByte(const PixelTaps& taps);

// Makes a pixel of `out` from those of `row`, for each of `all_taps`.
void MixPixels(std::span<const PixelTaps> all_taps, const uint8_t* row, uint8_t* out);
// Makes a row from those of `rows`, each of which is as long.
void MixRows(const PixelTaps& taps, const uint8_t* rows, std::span<uint8_t> out);

}  // namespace ingot::kernels
