#include "tasks/viterbi.h"

#include <algorithm>
#include <limits>

namespace ingot {
namespace {

constexpr double kForbidden = -std::numeric_limits<double>::infinity();

}  // namespace

Viterbi::Path Viterbi::Better(Path a, Path b) {
  return a.score > b.score || (a.score == b.score && a.label < b.label) ? a : b;
}

Viterbi::Path Viterbi::BestClosed() const {
  Path best{kForbidden, scheme_.outside};
  for (const SpanScheme::Category& category : scheme_.categories) {
    best = Better(best, Better(EndingIn(category.end), EndingIn(category.single)));
  }
  return best;
}

void Viterbi::Add(std::span<const float> logits) {
  Path to_outside{0, scheme_.outside};
  Path to_start = to_outside;
  if (scores_.empty()) {
    scores_.assign(logits.size(), kForbidden);
  } else {
    // Every label that closes a span has the same moves, so only the best of them matters.
    const Path closed = BestClosed();
    to_outside = Better(EndingIn(scheme_.outside, biases_.background_stay),
                        EndingIn(closed.label, biases_.end_to_background));
    to_start = Better(EndingIn(scheme_.outside, biases_.background_to_start),
                      EndingIn(closed.label, biases_.end_to_start));
  }
  const size_t row = previous_.size();
  previous_.resize(row + logits.size());
  // Scores count from one path's, so they stay small however long the text is.
  const auto extend = [&](Path path, uint32_t label, double bias = 0) {
    scores_[label] = path.score - to_outside.score + bias + logits[label];
    previous_[row + label] = path.label;
  };
  extend(to_outside, scheme_.outside);
  for (const SpanScheme::Category& category : scheme_.categories) {
    const Path open = Better(EndingIn(category.begin), EndingIn(category.inside));
    extend(to_start, category.begin);
    extend(to_start, category.single);
    extend(open, category.inside, biases_.inside_to_continue);
    extend(open, category.end, biases_.inside_to_end);
  }
}

std::vector<uint32_t> Viterbi::Settle(bool at_end) {
  size_t count = previous_.size() / scheme_.labels();
  if (count == 0) return {};
  std::vector<uint32_t> survivors;
  if (at_end) {
    survivors = {Better(EndingIn(scheme_.outside), BestClosed()).label};
  } else {
    for (uint32_t label = 0; label < scores_.size(); ++label) {
      if (scores_[label] != kForbidden) survivors.push_back(label);
    }
  }
  const auto have_merged = [&] {
    return std::ranges::count(survivors, survivors[0]) == std::ssize(survivors);
  };
  for (; count > 0 && !have_merged(); --count) {
    for (uint32_t& label : survivors) label = Before(count - 1, label);
  }
  std::vector<uint32_t> labels(count);
  for (uint32_t label = survivors[0]; count > 0; label = Before(count, label)) {
    labels[--count] = label;
  }
  previous_.erase(previous_.begin(), previous_.begin() + labels.size() * scheme_.labels());
  return labels;
}

}  // namespace ingot
