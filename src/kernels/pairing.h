#pragma once

// Winograd's identity on floats, for the CPUs whose tiles gain by it.
//
// The identity adds an input to a weight, so both must be about as large. Channels, columns and
// rows are therefore scaled by powers of two, which is exact. The error is then that of a plain
// sum with typical weights in every place. That is no loss where all weights are typical, so a
// matrix with many tiny ones, such as a selection or a filter bank, is left as it is.

#include <span>

#include "kernels/packed_weights.h"

namespace ingot::kernels {

// Rewrites what PackWeights() gave, if its layout and its values suit the identity.
void PairWeights(Threads& threads, const WeightLayout& layout, std::byte* packed);

bool IsPaired(const WeightLayout& layout, const std::byte* packed);

// Scales a row for those weights, and writes it and a RowTrailer to `out`, which may be where it
// lies. Returns false for a row that only a plain tile can take: it is not finite, or its squares
// are out of range.
bool PairRow(std::span<const float> row, const std::byte* packed, std::byte* out);

}  // namespace ingot::kernels
