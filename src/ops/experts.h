#pragma once

#include "graph/node.h"
#include "kernels/experts.h"

namespace ingot {

// The inputs of ingot.Experts, a mixture of experts over the last axis of its rows.
//
// Weights are constants of [experts, columns, channels], or of [experts, channels, columns] with
// the attribute "transposed". They are floats of any width or, with the attribute "bits", bytes
// that come with scales of [experts, columns, blocks]. ingot.PackedExperts has only packed weights.
//
// Both have the attributes "chosen", "renormalise", and those of the gate: "alpha", "beta", "limit"
// and "interleaved".
enum ExpertsInput : size_t {
  kExpertsRows,
  kExpertsLogits,
  kExpertsUp,
  kExpertsDown,
  kExpertsUpBias,
  kExpertsDownBias,
  kExpertsUpScales,
  kExpertsDownScales,
};

// Of an ingot.PackedExperts node, without its weights.
kernels::Mixture MixtureOf(const Node& node);

}  // namespace ingot
