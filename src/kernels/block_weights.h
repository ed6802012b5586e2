#pragma once

// Weights that a model stores in 4 or 8 bits, with a scale for each block of channels. They stay at
// that size: a panel is expanded into the cache when it is needed, then used for all rows.

#include <cstdint>

#include "kernels/packed_weights.h"

namespace ingot::kernels {

// A weight is (value - 2^(bits - 1)) * scale.
struct BlockWeights {
  const uint8_t* values;  // A row per column. Of two 4-bit values, the first is the low one.
  const float* scales;    // [columns][blocks]
  const float* bias;      // One per column, or null.
};

// Whether a WeightLayout can keep such blocks. int8 cannot, since it rotates the channels.
bool CanKeepBlocks(Compute compute, size_t channels, Blocks blocks);

// Fills `packed`, which is on a cache line and has layout.bytes.
void PackBlockWeights(const WeightLayout& layout, const BlockWeights& weights, std::byte* packed);

// Turns `count` stored blocks of a panel into the weights that tiles read. It fetches what is
// stored `lookahead` bytes further on.
void ExpandBlocks(const WeightLayout& layout, const std::byte* stored, size_t count,
                  size_t lookahead, std::byte* weights);

// Writes `count` weights from one row of blocks. `zeros` has a number for each block.
void Dequantize(Blocks blocks, const uint8_t* values, const float* scales, const float* zeros,
                size_t count, float* out);

inline unsigned ValueAt(const uint8_t* values, size_t bits, size_t index) {
  return bits == 8 ? values[index] : values[index / 2] >> (index % 2 * 4) & 15U;
}

}  // namespace ingot::kernels
