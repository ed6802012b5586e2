#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/threads.h"
#include "graph/graph.h"
#include "ingot/compute.h"
#include "passes/rewriter.h"

namespace ingot {

// Real inputs, and how to judge what a lower precision does to their results.
struct Check {
  // Each holds the inputs of one sequence.
  std::vector<std::vector<Tensor>> samples;
  // How far one of a sample's outputs is from its fp32 value.
  std::function<double(const Tensor& exact, const Tensor& result)> error;
  // The largest error that a sample may show.
  double limit;
};

struct Compiled {
  Graph graph;
  size_t products = 0;
  // The products that run in a higher precision than was asked for, to pass the check.
  size_t promoted = 0;
  // How many tokens on each side can affect a token's outputs, if that is proved to be bounded.
  std::optional<size_t> reach;
  RuleCounts rewrites = {};
};

// Simplifies and fuses. The result still runs on any instruction set.
RuleCounts Optimize(Threads& threads, Graph& graph);

// Does only what the graph needs to run at all.
Graph Expanded(Threads& threads, Graph graph, RuleCounts* counts = nullptr);

// Optimises, then packs the weights for `compute` and the active instruction set.
Compiled Compile(Threads& threads, Graph graph, Compute compute, const Check* check = nullptr);

}  // namespace ingot
