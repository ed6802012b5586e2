#pragma once

#include "toolchain/feeds.h"
#include "toolchain/quantizer.h"

namespace ingot::toolchain {

// The ranges of the tensors that are named, by "minmax" or "percentile". It holds one sample's
// tensors at a time.
Ranges Calibrate(Threads& threads, Graph graph, const Names& tensors, const Feeds& feeds,
                 std::string_view method);

// One step serves a whole activation, so a few large channels cost all others their precision.
// These factors move part of their size into the weights. The product is the same whatever they
// are.
Balances FindBalances(Threads& threads, Graph graph, const Names& tensors, const Feeds& feeds);

Json JsonOf(const Ranges& ranges);
Ranges ReadRanges(const std::filesystem::path& file);

}  // namespace ingot::toolchain
