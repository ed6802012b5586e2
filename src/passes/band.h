#pragma once

#include "kernels/attention.h"
#include "passes/rewriter.h"

namespace ingot {

// A bias this low leaves a key no weight beside one whose score is of an ordinary size.
inline constexpr double kHidingBias = -1e30;

// The band, around each query's own key, that an attention bias of [..., length, length] is proved
// to leave at zero at every length, while it hides all other keys.
std::optional<kernels::Band> ProveBand(const Rewriter& graph, ValueId bias, const Dim& length);

// A bias that hides all keys outside a band, and inside it depends only on the key.
struct MaskedBand {
  kernels::Band band;
  ValueId key_bias;
};

// Outside the band, the bias must be at most `hidden`. Emits nothing unless it succeeds.
std::optional<MaskedBand> SplitBand(Rewriter& graph, ValueId bias, const Dim& length,
                                    double hidden);

}  // namespace ingot
