#pragma once

#include <span>
#include <vector>

#include "tasks/calibration.h"
#include "tasks/tags.h"

namespace ingot {

// Finds the best sequence of labels in which every span is begun and ended, as tokens arrive. A
// token costs O(labels), and ties go to the lowest label.
class Viterbi {
 public:
  // Both must outlive this.
  Viterbi(const SpanScheme& scheme, const TransitionBiases& biases)
      : scheme_(scheme), biases_(biases) {}

  void Add(std::span<const float> logits);
  // The next labels of the best path: those on which all surviving paths agree, so that no later
  // token can change them, or at the text's end all that are left.
  std::vector<uint32_t> Settle(bool at_end);

 private:
  // A path so far, by its last label.
  struct Path {
    double score;
    uint32_t label;
  };

  static Path Better(Path a, Path b);
  Path EndingIn(uint32_t label, double bias = 0) const { return {scores_[label] + bias, label}; }
  Path BestClosed() const;
  uint32_t Before(size_t token, uint32_t label) const {
    return previous_[token * scheme_.labels() + label];
  }

  const SpanScheme& scheme_;
  const TransitionBiases& biases_;
  // Of the best path that ends in each label; empty before the first token.
  std::vector<double> scores_;
  // For each unsettled token and label, the label before it on that path.
  std::vector<uint32_t> previous_;
};

}  // namespace ingot
