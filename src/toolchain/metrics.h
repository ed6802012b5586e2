#pragma once

// The arithmetic of the evaluation metrics. It knows nothing of models.

#include <span>
#include <string>
#include <vector>

namespace ingot::toolchain {

// Ties share their mean rank.
double Spearman(std::span<const double> a, std::span<const double> b);
double Cosine(std::span<const float> a, std::span<const float> b);

struct Matches {
  double right = 0;
  double predicted = 0;
  double expected = 0;

  double Precision() const { return predicted == 0 ? 0 : right / predicted; }
  double Recall() const { return expected == 0 ? 0 : right / expected; }
  double F1() const { return right == 0 ? 0 : 2 * right / (predicted + expected); }
};

// Each input's labels, best first.
using Rankings = std::vector<std::vector<std::string>>;

// The share of inputs whose label is among their first `top`.
double Accuracy(const Rankings& rankings, std::span<const std::string> labels, size_t top);
// Over the labels that occur on either side.
double MacroF1(const Rankings& rankings, std::span<const std::string> labels);
// Each vector's ten nearest others vote with the weight exp(cosine / 0.07).
Rankings NeighbourVotes(std::span<const float> vectors, std::span<const std::string> labels);

// SQuAD's rules: case, punctuation and articles do not count.
bool AnswersMatch(const std::string& predicted, const std::string& expected);
double AnswerF1(const std::string& predicted, const std::string& expected);

}  // namespace ingot::toolchain
