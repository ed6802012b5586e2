#pragma once

// Some models pick a token by its content and make its row many times larger than the others, as a
// sink for attention. On the rare input where the choice is close, that row is of ordinary size but
// has the rounding error of a large one, and the next norm passes it on. A few samples hold no such
// input, but they do show the leap.

#include <vector>

#include "graph/graph.h"
#include "runtime/plan.h"

namespace ingot {

class Leaps {
 public:
  // For a run on these samples, whose first inputs have a position on their second axis.
  Leaps(const Graph& graph, std::span<const std::vector<Tensor>> samples);

  void Observe(const StepEvent& event);
  // The last norm at which a row has just leapt, or 0.
  size_t last() const { return last_; }

 private:
  const Graph& graph_;
  std::vector<bool> is_inner_;   // For each row. The ends are large by position, not by choice.
  std::vector<double> earlier_;  // Each row's size at the last norm, over the median.
  size_t last_ = 0;
};

}  // namespace ingot
