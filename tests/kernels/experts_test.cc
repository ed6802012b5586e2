#include "kernels/experts.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/buffer.h"
#include "support.h"

namespace ingot::kernels {
namespace {

constexpr size_t kExperts = 6;
constexpr size_t kWidth = 20;
constexpr size_t kInner = 12;

struct Problem {
  Problem(Compute compute, size_t rows, bool renormalise)
      : in(RandomFloats(rows * kWidth)),
        logits(RandomFloats(rows * kExperts, 1, 2)),
        mixture{kExperts,
                3,
                renormalise,
                {1, 0, INFINITY, false},
                {compute, kWidth, 2 * kInner},
                {compute, kInner, kWidth}} {
    mixture.up_weights = Pack(mixture.up, up, packed_up);
    mixture.down_weights = Pack(mixture.down, down, packed_down);
  }

  static std::byte* Pack(const WeightLayout& layout, const std::vector<float>& all,
                         Buffer& buffer) {
    std::byte* packed = buffer.Reserve(kExperts * layout.bytes);
    for (size_t e = 0; e < kExperts; ++e) {
      PackWeights(CallingThread(), layout, {&all[e * all.size() / kExperts], layout.channels, 1},
                  packed + e * layout.bytes);
    }
    return packed;
  }

  std::vector<float> Run(Threads& threads, size_t rows) const {
    std::vector<float> out(rows * kWidth);
    Mix(threads, mixture, in.data(), logits.data(), rows, out.data());
    return out;
  }

  std::vector<double> PlainRow(size_t row) const {
    const float* x = &in[row * kWidth];
    const float* scores = &logits[row * kExperts];
    std::vector<size_t> order(kExperts);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](size_t e) { return scores[e]; });
    double total = 0;
    for (size_t i = 0; i < (mixture.renormalise ? mixture.chosen : kExperts); ++i)
      total += std::exp(scores[order[i]]);
    std::vector<double> y(kWidth);
    for (const size_t e : std::span(order).first(mixture.chosen)) {
      for (size_t j = 0; j < kInner; ++j) {
        const double g = std::inner_product(x, x + kWidth, &up[(2 * e * kInner + j) * kWidth], 0.0);
        const double u =
            std::inner_product(x, x + kWidth, &up[((2 * e + 1) * kInner + j) * kWidth], 0.0);
        for (size_t c = 0; c < kWidth; ++c) {
          y[c] += std::exp(scores[e]) / total * u * g / (1 + std::exp(-g)) *
                  down[(e * kWidth + c) * kInner + j];
        }
      }
    }
    return y;
  }

  std::vector<float> in, logits;
  std::vector<float> up = RandomFloats(kExperts * 2 * kInner * kWidth, 0.2f, 3);
  std::vector<float> down = RandomFloats(kExperts * kWidth * kInner, 0.2f, 4);
  Mixture mixture;
  Buffer packed_up, packed_down;
};

TEST(Mix, MatchesAPlainLoop) {
  for (const auto& [compute, tolerance] :
       {std::pair{Compute::kFp32, 1e-5}, {Compute::kInt16, 1e-3}, {Compute::kInt8, 0.1}}) {
    for (const size_t rows : {1, 50}) {
      const Problem problem(compute, rows, rows > 1);
      const auto out = problem.Run(CallingThread(), rows);
      for (size_t i = 0; i < out.size(); ++i) {
        ASSERT_NEAR(out[i], problem.PlainRow(i / kWidth)[i % kWidth], tolerance) << Name(compute);
      }
    }
  }
}

TEST(Mix, GivesARowTheSameBitsInAnyCompany) {
  const Problem problem(Compute::kInt16, 9000, true);
  const auto together = problem.Run(*SharedPool(3), 9000);
  EXPECT_NEAR(together.back(), problem.PlainRow(8999).back(), 1e-3);
  for (const size_t rows : {1, 5000}) {
    const auto fewer = problem.Run(CallingThread(), rows);
    EXPECT_TRUE(std::equal(fewer.begin(), fewer.end(), together.begin()));
  }
}

}  // namespace
}  // namespace ingot::kernels
