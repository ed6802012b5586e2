#include "tasks/promise.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

using Floats = std::span<const float>;

// The share of the promise that the samples may use up. They are few, and a model's logits move
// most on the rare inputs that it is unsure of: over SST-2's 872 sentences, DistilBERT's worst
// error is 3 times its samples' in int16, and 11 times in int8.
double Margin(Task task, Compute compute) {
  // On dark and blurred photographs, ResNet-50's worst error is 6 times its samples'.
  if (task == Task::kEmbedImages) return 0.15;
  if (task == Task::kEmbed) return 0.5;
  const bool has_few_scores = task == Task::kClassify || task == Task::kZeroShot;
  if (compute == Compute::kInt8) return has_few_scores ? 0.08 : 0.25;
  return has_few_scores ? 0.25 : 0.5;
}

double CosineDistance(const Tensor& a, const Tensor& b) {
  const auto dot = [](Floats x, Floats y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0, std::plus(),
                              std::multiplies<double>());
  };
  const Floats x = a.elements<float>();
  const Floats y = b.elements<float>();
  return std::ranges::equal(x, y) ? 0 : 1 - dot(x, y) / std::sqrt(dot(x, x) * dot(y, y));
}

// A sample that the model is sure of hides errors in its scores. So this is how far the logits'
// errors would move a score that stood where the activation is steepest, with a slope of 1/4.
double ScoreError(Scoring scoring, Floats exact, Floats result) {
  if (!std::ranges::all_of(exact, [](float x) { return std::isfinite(x); })) return 0;
  // Softmax depends on differences between the leaders.
  constexpr size_t kLeaders = 3;
  const bool is_softmax = scoring == Scoring::kSoftmax;
  double low = is_softmax ? INFINITY : 0;
  double high = -low;
  for (const size_t i : Best(exact, is_softmax ? kLeaders : exact.size())) {
    const double error = double{result[i]} - exact[i];
    if (std::isnan(error)) return error;
    low = std::min(low, error);
    high = std::max(high, error);
  }
  if (is_softmax) return (high - low) / 4;
  return std::max(high, -low) / (scoring == Scoring::kSigmoid ? 4 : 1);
}

double WorstScoreError(const Recipe& recipe, const Tensor& exact, const Tensor& result) {
  const size_t width = exact.shape().empty() ? 1 : exact.shape().back();
  double worst = 0;
  for (size_t at = 0; at < exact.elements<float>().size(); at += width) {
    for (const Reading& reading : recipe.readings) {
      if (reading.width != 0 && reading.width != width) continue;
      // Zero-shot scores compare the logits of different sequences.
      const Scoring scoring = recipe.task == Task::kZeroShot ? Scoring::kSigmoid : reading.scoring;
      const double error = ScoreError(scoring, exact.elements<float>().subspan(at, width),
                                      result.elements<float>().subspan(at, width));
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
  }
  // These scores carry the errors of two logits.
  return recipe.task == Task::kZeroShot || recipe.task == Task::kAnswer ? 2 * worst : worst;
}

}  // namespace

Check PromiseCheck(const Recipe& recipe, Compute compute,
                   std::vector<std::vector<Tensor>> samples) {
  const bool is_int8 = compute == Compute::kInt8;
  Check check{std::move(samples), CosineDistance, is_int8 ? 2e-3 : 1e-5};
  if (HeadOf(recipe.task) != Head::kNone) {
    check.error = std::bind_front(WorstScoreError, recipe);
    check.limit = is_int8 ? 0.05 : 0.005;
  }
  check.limit *= Margin(recipe.task, compute);
  return check;
}

}  // namespace ingot
