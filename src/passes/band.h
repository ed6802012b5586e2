#pragma once

#include "kernels/attention.h"
#include "passes/rewriter.h"

namespace ingot {

// The band, around each query's own key, that an attention bias of [..., length, length] is proved
// to leave at zero at every length, while it hides all other keys.
std::optional<kernels::Band> ProveBand(const Rewriter& graph, ValueId bias, const Dim& length);

}  // namespace ingot
