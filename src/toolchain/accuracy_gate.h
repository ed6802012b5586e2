#pragma once

// Compares a quantised graph with its source, and returns its most sensitive nodes to float until
// it is close enough.

#include "toolchain/config.h"
#include "toolchain/feeds.h"
#include "toolchain/quantizer.h"
#include "toolchain/report.h"

namespace ingot::toolchain {

struct Measure {
  std::string name;
  bool lower_is_better = false;
  // Empty for output similarity.
  std::function<double(const Graph&)> of = {};
  bool has_logits = false;
};

struct Verdict {
  Graph graph;
  // In the order in which they were returned to float.
  std::vector<std::string> reverted;
  double source;
  double result;
  double drop;
  double limit;
  double similarity;
  bool ran_out_of_time;

  bool passed() const { return drop <= limit; }
};

// `feeds` give output similarity, by which nodes are ranked whatever the measure. If no choice of
// nodes passes, or none within `seconds`, the verdict is that of the last one tried.
Verdict RunGate(Threads& threads, Quantizer& quantizer, const Ranges& ranges, const Feeds& feeds,
                const Measure& measure, DropLimit limit, double seconds, const Notify& notify);

}  // namespace ingot::toolchain
