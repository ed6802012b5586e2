#pragma once

#include <span>
#include <vector>

#include "tasks/document.h"
#include "tasks/tagging.h"

namespace ingot {

// Neighbouring tokens or words that make one span. Each that is outside any span is a run too.
struct Run {
  float score() const { return static_cast<float>(score_sum / static_cast<double>(units)); }

  size_t first_token;
  uint32_t label;  // Of its last token or word.
  ByteRange range;
  double score_sum = 0;
  size_t units = 0;
};

// Of the tokens from `first` to the last that has a prediction. Labels that break their scheme are
// repaired: a span starts wherever the one before cannot go on.
std::vector<Run> FindRuns(const Tagging& tagging, const Document& document,
                          std::span<const Prediction> predictions, size_t first);

}  // namespace ingot
