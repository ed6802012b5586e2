#pragma once

#include <memory>

#include "runtime/plan.h"

namespace ingot::toolchain {

// Gives each random node a seed, so that two graphs draw the same numbers.
Graph Seeded(Graph graph);

// In the graph's own arithmetic: what it stores as floats is computed in fp32.
std::unique_ptr<Plan> ExactPlan(Threads& threads, Graph graph);

}  // namespace ingot::toolchain
