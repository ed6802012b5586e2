#include "kernels/rows.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/elementwise.h"
#include "support.h"

namespace ingot::kernels {
namespace {

constexpr float kUntouched = 12345;

TEST(Activate, MatchesTheFormulaOverAllMagnitudes) {
  const struct {
    const char* name;
    Activation activation;
    double (*formula)(double);
  } cases[] = {
      {"relu", Activation::kRelu, [](double x) { return std::max(x, 0.0); }},
      {"gelu", Activation::kGelu,
       [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {"gelu-tanh", Activation::kGeluTanh,
       [](double x) {
         return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) /
                2;
       }},
      {"silu", Activation::kSilu, [](double x) { return x / (1 + std::exp(-x)); }},
      {"sigmoid", Activation::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"tanh", Activation::kTanh, [](double x) { return std::tanh(x); }},
  };
  std::vector<float> in = {0, NAN, -NAN};
  for (int step = -7000; step < 8800; ++step) {
    in.insert(in.end(), {std::exp(step / 100.0f), -std::exp(step / 100.0f)});
  }
  for (const auto& [name, activation, formula] : cases) {
    std::vector<float> out(in.size() + 1, kUntouched);
    Activate(activation, in, out.data());
    EXPECT_EQ(out.back(), kUntouched) << name;
    for (size_t i = 0; i < in.size(); ++i) {
      if (std::isnan(in[i])) {
        ASSERT_TRUE(std::isnan(out[i])) << name;
        continue;
      }
      const double expected = formula(in[i]);
      ASSERT_NEAR(out[i], expected, 5e-7 * (std::abs(expected) + std::min(1.0f, std::abs(in[i]))))
          << name << " of " << in[i];
    }
  }
}

TEST(Normalize, MatchesAPlainLoop) {
  for (const size_t size : kLengths) {
    for (const bool centred : {false, true}) {
      for (const float spread : {1e-6f, 1.0f, 1e12f}) {
        const auto row = RandomFloats(size, spread);
        const auto scale = RandomFloats(size, 1, 2);
        const auto bias = RandomFloats(size, 1, 3);
        std::vector<float> out(size + 1, kUntouched);
        Normalize({centred, 1e-12f, scale.data(), centred ? bias.data() : nullptr}, row,
                  out.data());

        double mean = 0;
        double variance = 0;
        for (const double x : row) mean += centred ? x / size : 0;
        for (const double x : row) variance += (x - mean) * (x - mean) / size;
        for (size_t i = 0; i < size; ++i) {
          const double normal = (row[i] - mean) / std::sqrt(variance + 1e-12);
          ASSERT_NEAR(out[i], normal * scale[i] + (centred ? bias[i] : 0), 3e-6) << size;
        }
        EXPECT_EQ(out.back(), kUntouched);
      }
    }
  }
}

TEST(Softmax, MatchesAPlainLoop) {
  for (const size_t size : kLengths) {
    for (const float spread : {1.0f, 30.0f, 1e30f}) {
      auto row = RandomFloats(size, spread);
      if (size > 1) row[size / 2] = -INFINITY;
      std::vector<float> out(size + 1, kUntouched);
      Softmax(row, out.data());

      const double largest = std::ranges::max(row);
      double sum = 0;
      for (const double x : row) sum += std::exp(x - largest);
      for (size_t i = 0; i < size; ++i) ASSERT_NEAR(out[i], std::exp(row[i] - largest) / sum, 3e-7);
      EXPECT_EQ(out.back(), kUntouched);
    }
  }
}

TEST(Rotate, MatchesAPlainLoop) {
  for (const Pairing pairing : {Pairing::kHalves, Pairing::kSharedHalves, Pairing::kNeighbours}) {
    for (const size_t half : kLengths) {
      const auto row = RandomFloats(2 * half);
      const auto cosines = RandomFloats(2 * half, 1, 2);
      const auto sines = RandomFloats(2 * half, 1, 3);
      std::vector<float> out(2 * half + 1, kUntouched);
      Rotate(pairing, row.data(), cosines.data(), sines.data(), half, out.data());
      for (size_t i = 0; i < half; ++i) {
        const size_t x = pairing == Pairing::kNeighbours ? 2 * i : i;
        const size_t y = pairing == Pairing::kNeighbours ? x + 1 : x + half;
        const size_t second = pairing == Pairing::kHalves ? y : i;
        ASSERT_EQ(out[x], row[x] * cosines[i] - row[y] * sines[i]);
        ASSERT_EQ(out[y], row[y] * cosines[second] + row[x] * sines[second]);
      }
      EXPECT_EQ(out.back(), kUntouched);
    }
  }
}

TEST(ApplyGate, MatchesAPlainLoop) {
  for (const bool interleaved : {false, true}) {
    for (const size_t half : kLengths) {
      const auto row = RandomFloats(2 * half, 8);
      std::vector<float> out(half + 1, kUntouched);
      ApplyGate({1.7f, 1, 7, interleaved}, row.data(), half, out.data());
      for (size_t i = 0; i < half; ++i) {
        const double g = std::min(row[interleaved ? 2 * i : i], 7.0f);
        const double u = std::clamp(row[interleaved ? 2 * i + 1 : half + i], -7.0f, 7.0f);
        ASSERT_NEAR(out[i], (u + 1) * g / (1 + std::exp(-1.7 * g)), 2e-5);
      }
      EXPECT_EQ(out.back(), kUntouched);
    }
  }
}

}  // namespace
}  // namespace ingot::kernels
