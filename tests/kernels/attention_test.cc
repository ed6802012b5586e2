#include "kernels/attention.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "support.h"

namespace ingot::kernels {
namespace {

struct Problem {
  static constexpr size_t kGap = 3;  // Between rows, as other heads would be.

  Problem(size_t queries, size_t keys, size_t key_size, size_t value_size)
      : q(RandomFloats(queries * (key_size + kGap), 1, 1)),
        k(RandomFloats(keys * (key_size + kGap), 1, 2)),
        v(RandomFloats(keys * (value_size + kGap), 1, 3)),
        out(queries * (value_size + kGap), INFINITY),
        head{.queries = {q.data(), key_size + kGap},
             .keys = {k.data(), key_size + kGap},
             .values = {v.data(), value_size + kGap},
             .out = out.data(),
             .out_stride = value_size + kGap,
             .first_query = 0,
             .end_query = queries,
             .key_count = keys,
             .key_size = key_size,
             .value_size = value_size,
             .scale = 0.3f} {}

  std::vector<double> PlainRow(size_t i) const {
    std::vector<double> scores(head.key_count, -INFINITY);
    for (size_t j = 0; j < head.key_count; ++j) {
      const auto distance = static_cast<int64_t>(i - j);
      if (distance > head.band.before || -distance > head.band.after) continue;
      scores[j] = head.bias.data != nullptr ? head.bias.data[i * head.bias.stride + j] : 0;
      for (size_t d = 0; d < head.key_size; ++d) {
        scores[j] +=
            double{head.scale} * q[i * head.queries.stride + d] * k[j * head.keys.stride + d];
      }
    }
    const double sink = head.sinks != nullptr ? *head.sinks : -INFINITY;
    const double largest = std::max(std::ranges::max(scores), sink);
    double sum = std::exp(sink - largest);
    for (double& score : scores) sum += score = std::exp(score - largest);
    std::vector<double> row(head.value_size);
    for (size_t j = 0; j < head.key_count; ++j) {
      for (size_t d = 0; d < row.size(); ++d)
        row[d] += scores[j] / sum * v[j * head.values.stride + d];
    }
    return row;
  }

  void ExpectPlainResult(double tolerance = 1e-5) {
    head.may_round = true;
    ExpectResultWithin(std::max(100 * tolerance, 2e-3));
    head.may_round = false;
    ExpectResultWithin(tolerance);
  }

  void ExpectResultWithin(double tolerance) {
    std::ranges::fill(out, INFINITY);
    Attend(head);
    for (size_t i = head.first_query; i < head.end_query; ++i) {
      const std::vector<double> row = PlainRow(i);
      for (size_t d = 0; d < row.size(); ++d) {
        ASSERT_NEAR(out[i * head.out_stride + d], row[d], tolerance)
            << "query " << i << " of " << head.end_query << ", " << head.key_count << " keys";
      }
      ASSERT_EQ(out[i * head.out_stride + row.size()], INFINITY) << "it wrote between rows";
    }
  }

  std::vector<float> q, k, v, out;
  Heads head;
};

TEST(Attend, MatchesAPlainLoop) {
  for (const size_t queries : kLengths) {
    for (const size_t keys : {1, 9, 96, 97, 200}) {
      Problem(queries, keys, (queries + keys) % 37 + 1, (queries * keys) % 41 + 1)
          .ExpectPlainResult();
    }
  }
}

TEST(Attend, SurvivesScoresThatWouldOverflowAnExponential) {
  Problem problem(100, 300, 32, 32);
  problem.head.scale = 100;
  problem.ExpectPlainResult(1e-3);
}

TEST(Attend, KeepsToItsBand) {
  for (const Band band : {Band{0, 0}, Band{.after = 0}, Band{64, 64}, Band{3, 110}}) {
    for (const size_t length : kLengths) {
      Problem problem(length, length, 8, 8);
      problem.head.band = band;
      problem.ExpectPlainResult();
      problem.head.first_query = length / 2;
      problem.ExpectPlainResult();
    }
  }
}

TEST(Attend, AddsABiasForEachKeyOrEachScore) {
  for (const size_t keys : kLengths) {
    for (const auto& [queries, stride] :
         {std::pair<size_t, size_t>{101, 0}, {101, keys}, {1, 0}, {2, keys}}) {
      Problem problem(queries, keys, 16, 16);
      auto bias = RandomFloats(queries * keys, 3);
      // Hides whole blocks of keys, before any is seen.
      for (size_t i = 0; i < bias.size(); ++i) bias[i] = i % keys < keys / 2 ? -INFINITY : bias[i];
      problem.head.bias = {bias.data(), stride};
      problem.ExpectPlainResult();
    }
  }
}

TEST(Attend, LetsASinkTakeItsShare) {
  for (const float sink : {-100.0f, 1.5f, 100.0f}) {
    for (const size_t queries : {1, 100}) {
      Problem problem(queries, 130, 16, 16);
      problem.head.sinks = &sink;
      problem.ExpectPlainResult();
    }
  }
}

TEST(Attend, DoesNotOverflowOnAlignedRows) {
  Problem problem(100, 200, 128, 8);
  for (auto* values : {&problem.q, &problem.k, &problem.v}) std::ranges::fill(*values, -3.0f);
  problem.ExpectPlainResult();
}

TEST(Attend, GivesHeadsTheSameBitsTogetherAsAlone) {
  for (const bool may_round : {false, true}) {
    Problem problem(100, 100, 16, 16);
    const auto bias = RandomFloats(2 * 100);
    const std::array sinks{0.5f, 2.0f};
    Heads& heads = problem.head;
    heads.key_size = heads.value_size = 8;
    heads.may_round = may_round;
    for (size_t index = 2; index-- > 0;) {
      heads.queries.data = problem.q.data() + 8 * index;
      heads.out = problem.out.data() + 8 * index;
      heads.bias.data = &bias[100 * index];
      heads.sinks = &sinks[index];
      Attend(heads);
    }
    const std::vector<float> alone = problem.out;
    std::ranges::fill(problem.out, INFINITY);
    heads.count = 2;
    heads.bias_head_stride = 100;
    Attend(heads);
    EXPECT_EQ(problem.out, alone);
  }
}

TEST(Attend, GivesABlindQueryNaNOrZero) {
  for (const size_t queries : {1, 20}) {
    Problem problem(queries, 5, 4, 4);
    const std::vector<float> bias(5, -INFINITY);
    problem.head.bias = {bias.data(), 0};
    Attend(problem.head);
    EXPECT_TRUE(std::isnan(problem.out[0]));
    problem.head.zero_if_blind = true;
    Attend(problem.head);
    EXPECT_EQ(problem.out[0], 0);
  }
}

}  // namespace
}  // namespace ingot::kernels
