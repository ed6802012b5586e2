#include "toolchain/metrics.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "tasks/characters.h"
#include "tasks/scores.h"

namespace ingot::toolchain {
namespace {

template <class T>
double CosineOf(std::span<const T> a, std::span<const T> b) {
  const auto dot = [](auto x, auto y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0, std::plus(),
                              std::multiplies<double>());
  };
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

std::vector<double> CentredRanks(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  for (const double value : values) {
    const auto ties = std::ranges::equal_range(sorted, value);
    ranks.push_back(
        static_cast<double>((ties.begin() - sorted.begin()) - (sorted.end() - ties.end())));
  }
  return ranks;
}

std::vector<std::string> AnswerWords(const std::string& answer) {
  std::string text = LowerCase(answer);
  std::erase_if(text, absl::ascii_ispunct);
  std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
  std::erase_if(
      words, [](const std::string& word) { return word == "a" || word == "an" || word == "the"; });
  return words;
}

}  // namespace

double Spearman(std::span<const double> a, std::span<const double> b) {
  return CosineOf<double>(CentredRanks(a), CentredRanks(b));
}

double Cosine(std::span<const float> a, std::span<const float> b) {
  const double cosine = CosineOf(a, b);
  return std::isnan(cosine) ? std::ranges::equal(a, b) : cosine;
}

double Accuracy(const Rankings& rankings, std::span<const std::string> labels, size_t top) {
  double right = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    const auto leaders = std::span(rankings[i]).first(std::min(top, rankings[i].size()));
    right += std::ranges::count(leaders, labels[i]) > 0 ? 1 : 0;
  }
  return right / static_cast<double>(labels.size());
}

double MacroF1(const Rankings& rankings, std::span<const std::string> labels) {
  std::map<std::string, Matches> classes;
  for (size_t i = 0; i < labels.size(); ++i) {
    ++classes[labels[i]].expected;
    if (rankings[i].empty()) continue;
    ++classes[rankings[i][0]].predicted;
    if (rankings[i][0] == labels[i]) ++classes[labels[i]].right;
  }
  double sum = 0;
  for (const auto& [label, matches] : classes) sum += matches.F1();
  return sum / static_cast<double>(classes.size());
}

Rankings NeighbourVotes(std::span<const float> vectors, std::span<const std::string> labels) {
  constexpr size_t kNeighbours = 10;
  constexpr double kTemperature = 0.07;
  const size_t width = vectors.size() / labels.size();
  const auto row = [&](size_t i) { return vectors.subspan(i * width, width); };
  Rankings rankings(labels.size());
  for (size_t i = 0; i < labels.size(); ++i) {
    std::vector<float> cosines(labels.size());
    for (size_t j = 0; j < labels.size(); ++j)
      cosines[j] = i == j ? -INFINITY : static_cast<float>(Cosine(row(i), row(j)));
    std::map<std::string, double> votes;
    for (const size_t j : Best(cosines, std::min(kNeighbours, labels.size() - 1)))
      votes[labels[j]] += std::exp(cosines[j] / kTemperature);
    for (const auto& [label, weight] : votes) rankings[i].push_back(label);
    std::ranges::stable_sort(rankings[i], std::greater(),
                             [&](const std::string& label) { return votes[label]; });
  }
  return rankings;
}

bool AnswersMatch(const std::string& predicted, const std::string& expected) {
  return AnswerWords(predicted) == AnswerWords(expected);
}

double AnswerF1(const std::string& predicted, const std::string& expected) {
  std::array sides{AnswerWords(predicted), AnswerWords(expected)};
  if (sides[0].empty() || sides[1].empty()) return sides[0] == sides[1] ? 1 : 0;
  for (auto& words : sides) std::ranges::sort(words);
  std::vector<std::string> shared;
  std::ranges::set_intersection(sides[0], sides[1], std::back_inserter(shared));
  return 2.0 * static_cast<double>(shared.size()) /
         static_cast<double>(sides[0].size() + sides[1].size());
}

}  // namespace ingot::toolchain
