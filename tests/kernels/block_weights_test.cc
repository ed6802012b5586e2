#include "kernels/block_weights.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/buffer.h"
#include "kernels/linear.h"
#include "support.h"

namespace ingot::kernels {
namespace {

void ExpectPlainProduct(Compute compute, Blocks blocks, size_t channels, size_t columns,
                        bool extreme) {
  constexpr size_t kRows = 7;
  ASSERT_TRUE(CanKeepBlocks(compute, channels, blocks));
  std::vector<uint8_t> values(columns * channels * blocks.bits / 8);
  std::mt19937 engine(channels);
  if (!extreme) std::ranges::generate(values, engine);
  auto scales = RandomFloats(columns * channels / blocks.size);
  auto in = RandomFloats(kRows * channels, 1, 2);
  // The lowest value everywhere, against a constant row, gives the largest sums.
  if (extreme) std::ranges::fill(scales, 3.0f);
  if (extreme) std::ranges::fill(in, -5.0f);
  const auto bias = RandomFloats(columns, 1, 3);

  const WeightLayout layout(compute, channels, columns, blocks);
  Buffer buffer;
  std::byte* packed = buffer.Reserve(layout.bytes);
  PackBlockWeights(layout, {values.data(), scales.data(), bias.data()}, packed);
  std::vector<float> out(kRows * columns);
  Multiply(CallingThread(), layout, {in.data(), kRows, packed, out.data()});

  for (size_t i = 0; i < out.size(); ++i) {
    double sum = bias[i % columns];
    double row = 0;
    double column = 0;
    for (size_t k = 0, at = i % columns * channels; k < channels; ++k, ++at) {
      const int value = blocks.bits == 8
                            ? values[at] - 128
                            : (at % 2 == 0 ? values[at / 2] % 16 : values[at / 2] / 16) - 8;
      const double w = value * double{scales[at / blocks.size]};
      const double x = in[i / columns * channels + k];
      sum += x * w;
      row += x * x;
      column += w * w;
    }
    const double share = compute == Compute::kFp32 ? 2e-5 : extreme ? 1e-3 : 1e-4;
    ASSERT_NEAR(out[i], sum, share * std::sqrt(row * column))
        << Name(compute) << ", " << blocks.bits << " bits, " << channels << " by " << columns;
  }
}

TEST(BlockWeights, MatchAPlainLoop) {
  for (const Compute compute : {Compute::kFp32, Compute::kInt16}) {
    for (const Blocks blocks :
         {Blocks{8, 32}, Blocks{4, 32}, Blocks{8, 8}, Blocks{4, 8}, Blocks{4, 64}}) {
      for (const size_t columns : {1, 17, 64, 130}) {
        ExpectPlainProduct(compute, blocks, 64, columns, false);
        ExpectPlainProduct(compute, blocks, 640, columns, false);
        ExpectPlainProduct(compute, blocks, 640, columns, true);
      }
    }
  }
}

}  // namespace
}  // namespace ingot::kernels
