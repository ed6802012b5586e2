#include "kernels/linear.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/buffer.h"
#include "support.h"

namespace ingot::kernels {
namespace {

struct Problem {
  Problem(size_t rows, size_t channels, size_t columns)
      : rows(rows),
        channels(channels),
        columns(columns),
        in(RandomFloats(rows * channels)),
        weights(RandomFloats(columns * channels, 1, 2)),
        bias(RandomFloats(columns, 1, 3)) {}

  std::vector<float> Run(Compute compute, Threads& threads, Product product = {},
                         const float* mean = nullptr, const float* deviation = nullptr) const {
    const WeightLayout layout(compute, channels, columns);
    Buffer buffer;
    std::byte* packed = buffer.Reserve(layout.bytes);
    PackWeights(threads, layout, {weights.data(), channels, 1, bias.data(), mean, deviation, true},
                packed);
    std::vector<float> out(rows * columns + 1, NAN);
    product.in = in.data();
    product.rows = rows;
    product.weights = packed;
    product.out = out.data();
    Multiply(threads, layout, product);
    EXPECT_TRUE(std::isnan(out.back())) << "it wrote past the end";
    out.pop_back();
    return out;
  }

  // The largest error, as a share of the norm of a row times the norm of a column.
  double Error(const std::vector<float>& out) const {
    double worst = 0;
    for (size_t i = 0; i < out.size(); ++i) {
      double sum = bias[i % columns];
      double row = 1;
      double column = 1;
      for (size_t k = 0; k < channels; ++k) {
        const double x = in[i / columns * channels + k];
        const double w = weights[i % columns * channels + k];
        sum += x * w;
        row += x * x;
        column += w * w;
      }
      const double error = std::abs(out[i] - sum) / std::sqrt(row * column);
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
    return worst;
  }

  // The largest error, as a share of the magnitudes of the terms: what a plain sum in fp32 bounds.
  double TermwiseError(const std::vector<float>& out) const {
    double worst = 0;
    for (size_t i = 0; i < out.size(); ++i) {
      double sum = bias[i % columns];
      double size = std::abs(sum) + 1e-44;
      for (size_t k = 0; k < channels; ++k) {
        const double term =
            double{in[i / columns * channels + k]} * weights[i % columns * channels + k];
        sum += term;
        size += std::abs(term);
      }
      const double error = std::abs(out[i] - sum) / size;
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
    return worst;
  }

  size_t rows, channels, columns;
  std::vector<float> in, weights, bias;
};

class Linear : public testing::TestWithParam<Compute> {
 protected:
  static double Tolerance() {
    return std::array{1e-6, 2e-4, 8e-3}[static_cast<size_t>(GetParam())];
  }
};

TEST_P(Linear, MatchesAPlainLoop) {
  for (const size_t channels : kLengths) {
    for (const size_t columns : kLengths) {
      const Problem problem((channels * 7 + columns) % 14 + 1, channels, columns);
      ASSERT_LT(problem.Error(problem.Run(GetParam(), CallingThread())), Tolerance())
          << channels << " by " << columns;
    }
  }
}

// Parallel rows and columns give the largest sums that the steps allow.
TEST_P(Linear, DoesNotOverflowOnAlignedRows) {
  for (const size_t channels : {4, 384, 40000}) {
    Problem problem(2, channels, 65);
    for (size_t i = 0; i < problem.in.size(); ++i) problem.in[i] = i < channels ? 3e4f : -1e-4f;
    std::ranges::fill(problem.weights, -7.0f);
    const double rounding_all_one_way =
        std::max(Tolerance(), 1e-7 * channels + 2e-5 * std::sqrt(channels));
    EXPECT_LT(problem.Error(problem.Run(GetParam(), CallingThread())), rounding_all_one_way)
        << channels;
  }
}

TEST_P(Linear, AppliesActivationFactorAndResidualInOrder) {
  const Problem problem(7, 33, 70);
  const auto factor = RandomFloats(7 * 70, 1, 4);
  const auto residual = RandomFloats(7 * 70, 1, 5);
  const auto plain = problem.Run(GetParam(), CallingThread());
  const auto fused = problem.Run(
      GetParam(), CallingThread(),
      {.activation = Activation::kRelu, .factor = factor.data(), .residual = residual.data()});
  for (size_t i = 0; i < plain.size(); ++i) {
    ASSERT_EQ(fused[i], std::max(plain[i], 0.0f) * factor[i] + residual[i]);
  }
}

TEST_P(Linear, GivesARowTheSameBitsInAnyCompany) {
  Problem problem(500, 2100, 130);
  const auto together = problem.Run(GetParam(), CallingThread());
  for (const size_t rows : {500, 97, 11, 1}) {
    problem.rows = rows;
    const auto fewer = problem.Run(GetParam(), *SharedPool(3));
    EXPECT_TRUE(std::equal(fewer.begin(), fewer.end(), together.begin())) << rows;
  }
}

TEST_P(Linear, KeepsNaNToItsOwnRow) {
  Problem problem(3, 40, 20);
  problem.in[45] = NAN;
  const auto out = problem.Run(GetParam(), CallingThread(), {.activation = Activation::kGelu});
  for (size_t i = 0; i < out.size(); ++i) EXPECT_EQ(std::isnan(out[i]), i / 20 == 1);
}

INSTANTIATE_TEST_SUITE_P(Each, Linear,
                         testing::Values(Compute::kFp32, Compute::kInt16, Compute::kInt8),
                         [](const auto& info) { return std::string(Name(info.param)); });

// These matrices are large enough to be paired, on a CPU that pairs.
TEST(Floats, KeepTheErrorOfAPlainSumAtAnyScale) {
  using Factor = float (*)(size_t line, size_t channel);
  const Factor one = [](size_t, size_t) { return 1.0f; };
  const Factor by_line = [](size_t line, size_t) {
    return std::ldexp(1.0f, int(line % 13) * 10 - 70);
  };
  const struct {
    const char* what;
    Factor input, weight;
  } cases[] = {
      {"all alike", one, one},
      {"rows of any size", by_line, one},
      {"columns of any size", one,
       [](size_t c, size_t) { return std::ldexp(1.0f, int(c % 70) - 50); }},
      {"features in other units",
       [](size_t, size_t k) { return std::ldexp(1.0f, int(k % 40) - 20); },
       [](size_t, size_t k) { return std::ldexp(1.0f, 20 - int(k % 40)); }},
      {"inputs near the largest float", [](size_t, size_t) { return 5e37f; },
       [](size_t, size_t) { return 1e-3f; }},
      {"an unused feature", [](size_t, size_t k) { return k == 3 ? 1e12f : 1; },
       [](size_t, size_t k) { return k == 3 ? 0.0f : 1; }},
      {"a selection", [](size_t, size_t k) { return std::ldexp(1.0f, int(k % 40)); },
       [](size_t c, size_t k) { return k == c ? 1.0f : 0; }},
      {"a running sum", [](size_t, size_t k) { return std::ldexp(1.0f, k / 8); },
       [](size_t c, size_t k) { return k <= c ? 1.0f : 0; }},
      {"rows and columns of zeros", [](size_t r, size_t) { return r % 2 * 1.0f; },
       [](size_t c, size_t) { return c % 2 * 1.0f; }},
  };
  for (const auto& [what, input, weight] : cases) {
    Problem problem(13, 250, 150);
    std::ranges::fill(problem.bias, 0);
    for (size_t i = 0; i < problem.in.size(); ++i) problem.in[i] *= input(i / 250, i % 250);
    for (size_t i = 0; i < problem.weights.size(); ++i)
      problem.weights[i] *= weight(i / 250, i % 250);
    EXPECT_LT(problem.TermwiseError(problem.Run(Compute::kFp32, CallingThread())), 1e-6) << what;
  }
}

// A plain sum of such a row rounds only at its few terms.
TEST(Floats, KeepALongRowOfMostlyZerosExact) {
  Problem problem(13, 4608, 128);
  for (size_t i = 0; i < problem.in.size(); ++i) problem.in[i] *= i % 23 == 0 ? 1 : 0;
  EXPECT_LT(problem.Error(problem.Run(Compute::kFp32, CallingThread())), 4e-8);
}

TEST(Floats, KeepAnInfinityAndLeaveTheOtherRowsAlone) {
  Problem problem(13, 250, 150);
  const auto before = problem.Run(Compute::kFp32, CallingThread());
  problem.in[5 * 250 + 7] = INFINITY;
  const auto after = problem.Run(Compute::kFp32, CallingThread());
  for (size_t i = 0; i < after.size(); ++i)
    ASSERT_EQ(after[i], i / 150 == 5 ? INFINITY * problem.weights[i % 150 * 250 + 7] : before[i]);
}

// Whole, such rows would err by 3e-5 of their norms at any length.
TEST(Segments, KeepLongInt16RowsAsExactAsShortOnes) {
  for (const size_t channels : {513, 768, 1200, 3072, 5000}) {
    const Problem problem(13, channels, 70);
    EXPECT_LT(problem.Error(problem.Run(Compute::kInt16, CallingThread())),
              5e-4 / std::sqrt(channels))
        << channels;
  }
}

TEST(Segments, KeepAnInt8OutlierToItsOwnBlock) {
  Problem problem(8, 1536, 64);
  for (size_t row = 0; row < problem.rows; ++row) problem.in[row * 1536 + 5] = 300000;
  // Only the first column has weights in the outlier's block.
  for (size_t i = 0; i < problem.weights.size(); ++i)
    problem.weights[i] *= i % 1536 < 128 && i >= 1536 ? 0 : 1;
  const auto out = problem.Run(Compute::kInt8, CallingThread());
  const auto exact = problem.Run(Compute::kFp32, CallingThread());
  for (size_t i = 1; i < 64; ++i) EXPECT_NEAR(out[i], exact[i], 2) << i;
}

TEST(PackWeights, GainsFromTheInputsMeanAndDeviation) {
  Problem problem(20, 256, 64);
  std::vector<float> mean(256, 0);
  std::vector<float> deviation(256, 1);
  mean[3] = 200;
  deviation[9] = 200;
  for (size_t i = 0; i < problem.in.size(); ++i)
    problem.in[i] = problem.in[i] * deviation[i % 256] + mean[i % 256];
  const double blind = problem.Error(problem.Run(Compute::kInt8, CallingThread()));
  const double steered = problem.Error(
      problem.Run(Compute::kInt8, CallingThread(), {}, mean.data(), deviation.data()));
  EXPECT_LT(steered, blind / 3);
}

}  // namespace
}  // namespace ingot::kernels
