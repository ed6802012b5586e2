#include "tasks/viterbi.h"

#include <gtest/gtest.h>

#include <random>

namespace ingot {
namespace {

using Labels = std::vector<uint32_t>;
using Rows = std::vector<std::vector<float>>;
enum : uint32_t { kO, kB, kI, kE, kS };

Labels Decode(const Rows& rows, const TransitionBiases& biases = {}) {
  const SpanScheme scheme = SpanScheme::Of({"O", "B-x", "I-x", "E-x", "S-x"}).value();
  Viterbi viterbi(scheme, biases);
  for (const auto& row : rows) viterbi.Add(row);
  return viterbi.Settle(true);
}

TEST(Viterbi, FindsTheBestWholePath) {
  EXPECT_EQ(Decode({}), Labels());
  EXPECT_EQ(Decode({{0, 5, 0, 0, 1}, {0, 0, 4, 3, 0}}), Labels({kB, kE}));
  EXPECT_EQ(Decode({{0, 0, 9, 9, 1}}), Labels({kS}));
  EXPECT_EQ(Decode({{0, 0, 0, 0, 0}, {0, 0, 0, 0, 0}}), Labels({kO, kO}));
  const Rows close{{1, 0, 0, 0, 0}, {1, 0, 0, 0, 0.5}};
  EXPECT_EQ(Decode(close), Labels({kO, kO}));
  EXPECT_EQ(Decode(close, {.background_to_start = 1}), Labels({kO, kS}));
}

TEST(Viterbi, SettlesEarlyOnlyWhatCannotChange) {
  const SpanScheme scheme = SpanScheme::Of({"O", "B-x", "I-x", "E-x", "S-x"}).value();
  const TransitionBiases biases{-1, 0, 1, 0, 1, -1};
  std::mt19937 chance(0);
  Rows rows(5000, std::vector<float>(5));
  Viterbi viterbi(scheme, biases);
  Labels labels;
  for (auto& row : rows) {
    // Small integers make many ties.
    for (float& logit : row) logit = static_cast<float>(chance() % 5);
    viterbi.Add(row);
    for (const uint32_t label : viterbi.Settle(false)) labels.push_back(label);
  }
  EXPECT_GT(labels.size(), rows.size() - 100);
  for (const uint32_t label : viterbi.Settle(true)) labels.push_back(label);
  EXPECT_EQ(labels, Decode(rows, biases));
}

TEST(SpanScheme, NeedsAllFourTagsOfEveryCategory) {
  EXPECT_FALSE(SpanScheme::Of({"O", "B-x", "I-x"}));
  EXPECT_FALSE(SpanScheme::Of({"B-x", "I-x", "E-x", "S-x"}));
  EXPECT_FALSE(SpanScheme::Of({"O", "B-x", "I-x", "E-x", "S-x", "S-y"}));
  EXPECT_EQ(SpanScheme::Of({"U-x", "B-x", "I-x", "L-x", "O"}).value().outside, 4);
}

}  // namespace
}  // namespace ingot
