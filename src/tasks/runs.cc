#include "tasks/runs.h"

#include <algorithm>

namespace ingot {
namespace {

Prediction Average(std::span<const Prediction> pieces) {
  std::vector<float> sums(pieces[0].scores.size());
  for (const Prediction& piece : pieces)
    std::ranges::transform(sums, piece.scores, sums.begin(), std::plus());
  const auto best = std::ranges::max_element(sums);
  return {static_cast<uint32_t>(best - sums.begin()), *best / static_cast<float>(pieces.size())};
}

Prediction OfWord(const Tagging& tagging, std::span<const Prediction> pieces) {
  if (tagging.aggregation == Aggregation::kAverage) return Average(pieces);
  if (tagging.aggregation == Aggregation::kMax) {
    return *std::ranges::max_element(pieces, {}, &Prediction::score);
  }
  if (tagging.aggregation == Aggregation::kSimple) {
    for (const Prediction& piece : pieces) {
      if (tagging.is_wanted[piece.label]) return piece;
    }
  }
  return pieces[0];
}

}  // namespace

std::vector<Run> FindRuns(const Tagging& tagging, const Document& document,
                          std::span<const Prediction> predictions, size_t first) {
  const Aggregation aggregation = tagging.aggregation;
  // These are for models that were taught a label for every token, even a blank one.
  const bool reads_every_token = aggregation >= Aggregation::kViterbi;
  const bool reads_words =
      !reads_every_token && (aggregation != Aggregation::kSimple || tagging.covers_words);
  std::vector<Run> runs;
  for (size_t end = 0; first < predictions.size(); first = end) {
    end = reads_words ? document.WordEnd(first, predictions.size()) : first + 1;
    ByteRange range = document.Span(first, end);
    if (!reads_every_token) {
      // The tokens of one character's bytes each cover all of it.
      if (!runs.empty()) range.start = std::max(range.start, runs.back().range.end);
      if (range.start >= range.end) continue;
    }
    const Prediction unit = OfWord(tagging, predictions.subspan(first, end - first));
    const Tag& tag = tagging.tags[unit.label];
    const Tag* before = runs.empty() ? nullptr : &tagging.tags[runs.back().label];
    if (before == nullptr || before->closes || before->category != tag.category || tag.opens ||
        aggregation == Aggregation::kNone) {
      runs.push_back({first, unit.label, range});
    }
    Run& run = runs.back();
    run.label = unit.label;
    run.range.end = range.end;
    run.score_sum += unit.score;
    ++run.units;
  }
  return runs;
}

}  // namespace ingot
