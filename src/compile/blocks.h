#pragma once

// Weights that a file stores in 4 or 8 bits reach the compiler as floats, so that every rule can
// slice and join them. This finds the small numbers again, where they give the very same floats.

#include <optional>
#include <vector>

#include "kernels/packed_weights.h"

namespace ingot {

// As kernels::BlockWeights has them.
struct FoundBlocks {
  kernels::Blocks blocks;
  std::vector<uint8_t> values;
  std::vector<float> scales;
};

// `weights` has rows of `channels`.
std::optional<FoundBlocks> FindBlocks(Threads& threads, std::span<const float> weights,
                                      size_t channels);

}  // namespace ingot
