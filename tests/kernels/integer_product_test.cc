#include "kernels/integer_product.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "base/buffer.h"

namespace ingot::kernels {
namespace {

// Mostly the ends of both ranges, where a 16-bit sum of a pair would saturate.
std::vector<uint8_t> ExtremeBytes(size_t count) {
  constexpr std::array<uint8_t, 5> kBytes{0, 3, 127, 128, 255};
  std::mt19937 chance(count);
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes) byte = kBytes[chance() % kBytes.size()];
  return bytes;
}

void ExpectExact(size_t rows, size_t channels, size_t columns, bool signed_rows,
                 bool signed_weights) {
  const auto number = [](uint8_t byte, bool is_signed) {
    return is_signed ? int{static_cast<int8_t>(byte)} : int{byte};
  };
  const std::vector<uint8_t> x = ExtremeBytes(rows * channels);
  const std::vector<uint8_t> weights = ExtremeBytes(channels * columns);
  const std::vector<int32_t> row_zero{number(200, signed_rows)};
  std::vector<int32_t> column_zeros;
  for (const uint8_t byte : ExtremeBytes(columns))
    column_zeros.push_back(number(byte, signed_weights));

  std::vector<int32_t> expected(rows * columns);
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t k = 0; k < channels; ++k) {
      expected[i] +=
          (number(x[i / columns * channels + k], signed_rows) - row_zero[0]) *
          (number(weights[k * columns + i % columns], signed_weights) - column_zeros[i % columns]);
    }
  }
  const IntegerLayout layout(channels, columns, signed_weights);
  Buffer buffer;
  std::byte* packed = buffer.Reserve(layout.bytes);
  PackIntegers(layout, weights.data(), packed);
  std::vector<int32_t> sums(expected.size());
  Multiply(*SharedPool(2), layout,
           {x.data(), signed_rows, rows, packed, row_zero, column_zeros, sums.data()});
  EXPECT_EQ(sums, expected) << rows << " by " << channels << " by " << columns;
}

TEST(IntegerProduct, IsExactAtFullRange) {
  for (const int signs : {0, 1, 2, 3}) {
    for (const auto [rows, channels, columns] :
         {std::array<size_t, 3>{1, 1, 1}, {7, 13, 70}, {3, 0, 2}, {200, 515, 33}, {5, 300, 200}})
      ExpectExact(rows, channels, columns, (signs & 1) != 0, (signs & 2) != 0);
  }
}

}  // namespace
}  // namespace ingot::kernels
