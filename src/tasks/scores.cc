#include "tasks/scores.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "kernels/elementwise.h"
#include "kernels/rows.h"

namespace ingot {

Scoring ParseScoring(std::string_view name) {
  if (name == "softmax") return Scoring::kSoftmax;
  if (name == "sigmoid") return Scoring::kSigmoid;
  if (name == "none" || name == "identity") return Scoring::kNone;
  throw DataError("the activation {:?} is not softmax, sigmoid or none", name);
}

std::vector<float> Scores(Scoring scoring, std::span<const float> logits) {
  std::vector<float> scores(logits.begin(), logits.end());
  if (scoring == Scoring::kSoftmax) kernels::Softmax(logits, scores.data());
  if (scoring == Scoring::kSigmoid) {
    kernels::Activate(kernels::Activation::kSigmoid, logits, scores.data());
  }
  return scores;
}

std::vector<size_t> Best(std::span<const float> values, std::optional<size_t> count) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t kept = std::min(count.value_or(SIZE_MAX), order.size());
  std::partial_sort(order.begin(), order.begin() + kept, order.end(), [&](size_t a, size_t b) {
    return values[a] != values[b] ? values[a] > values[b] : a < b;
  });
  order.resize(kept);
  return order;
}

}  // namespace ingot
