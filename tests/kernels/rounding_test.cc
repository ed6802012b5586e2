#include "kernels/rounding.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "base/buffer.h"
#include "support.h"

namespace ingot::kernels {
namespace {

struct Rounded {
  std::vector<int> values;
  RowTrailer trailer;
};

template <class T>
Rounded Round(const std::vector<float>& row) {
  const Compute compute = sizeof(T) == 1 ? Compute::kInt8 : Compute::kInt16;
  const size_t padded = PaddedChannels(compute, row.size());
  const std::vector<float> ones(padded, 1);
  const std::vector<float> zeros(padded);
  Buffer buffer;
  T* out = buffer.Reserve<T>(padded + sizeof(RowTrailer));
  Rounder({compute, padded, ones.data(), zeros.data(), false})
      .Add({row, 0, reinterpret_cast<std::byte*>(out)});
  Rounded rounded{{out, out + padded}};
  std::memcpy(&rounded.trailer, out + padded, sizeof(RowTrailer));
  return rounded;
}

// Rows that press on each bound: the largest value, the norm, and the range of a float.
std::vector<std::vector<float>> HardRows() {
  std::vector<std::vector<float>> rows;
  for (const size_t size : {1, 17, 128, 300, 70000}) {
    for (const float spread : {0.0f, 1e-30f, 1e-12f, 1.0f, 1e15f}) {
      rows.push_back(RandomFloats(size, spread));
      rows.emplace_back(size, spread);
      rows.emplace_back(RandomFloats(size, spread))[size / 2] = -1000 * spread;
    }
  }
  return rows;
}

TEST(Rounder, KeepsInt16WithinItsBounds) {
  for (const auto& row : HardRows()) {
    const auto [values, trailer] = Round<int16_t>(row);
    int64_t square = 0;
    uint32_t term = 0;
    for (size_t k = 0; k < values.size(); ++k) {
      ASSERT_LE(std::abs(values[k]), 16383);
      ASSERT_NEAR(values[k], k < row.size() ? row[k] / trailer.step : 0, 0.505);
      square += values[k] * values[k];
      term += k % 4 < 2 ? values[k] * values[k + 2] : 0;
    }
    EXPECT_LE(square, INT32_MAX) << row.size();
    EXPECT_EQ(static_cast<uint32_t>(trailer.winograd_term), term);
  }
}

TEST(Rounder, RotatesInt8ByHadamardsMatrix) {
  for (const auto& row : HardRows()) {
    if (row.size() > 1000) continue;
    const auto [values, trailer] = Round<int8_t>(row);
    for (size_t i = 0; i < values.size(); ++i) {
      double rotated = 0;
      const size_t first = i / kRotationBlock * kRotationBlock;
      for (size_t k = first; k < std::min(first + kRotationBlock, row.size()); ++k) {
        rotated += std::popcount(i & k & (kRotationBlock - 1)) % 2 == 0 ? row[k] : -row[k];
      }
      ASSERT_LE(std::abs(values[i]), 127);
      ASSERT_NEAR(values[i], rotated / std::sqrt(kRotationBlock) / trailer.step, 0.501);
    }
  }
}

TEST(Rounder, MarksARowThatIsNotFinite) {
  for (const float poison : {NAN, INFINITY, -INFINITY}) {
    for (const size_t at : {0, 100, 299}) {
      auto row = RandomFloats(300);
      row[at] = poison;
      EXPECT_TRUE(std::isnan(Round<int16_t>(row).trailer.step));
      EXPECT_TRUE(std::isnan(Round<int8_t>(row).trailer.step));
    }
  }
}

}  // namespace
}  // namespace ingot::kernels
