#include "kernels/tiles/tile.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "support.h"

namespace ingot::kernels {
namespace {

// Multiplies with one tile and with a plain loop. A third of the values sit at each end of the
// range, where an instruction that saturates would show.
template <class T>
void ExpectExactSums(Compute compute, int largest, size_t rows, size_t depth) {
  constexpr size_t kPerLane = kLaneBytes / sizeof(T);
  const TileSet& set = ActiveTiles(compute);
  const size_t channels = depth * kPerLane;
  std::mt19937 engine(rows * depth);
  const auto draw = [&] {
    return std::clamp(std::uniform_int_distribution(-3 * largest, 3 * largest)(engine), -largest,
                      largest);
  };
  std::vector<std::vector<int>> a(rows, std::vector<int>(channels));
  std::vector<std::vector<int>> b(set.columns, std::vector<int>(channels));
  for (auto* side : {&a, &b}) {
    for (auto& values : *side) std::ranges::generate(values, draw);
  }
  const auto winograd_term = [&](const std::vector<int>& x) {
    uint32_t term = 0;
    for (size_t k = 0; k < channels; ++k) term += k % 4 < 2 ? x[k] * x[k + 2] : 0;
    return term;
  };

  std::vector<T> packed_rows(rows * (depth + 1) * kPerLane);
  for (size_t r = 0; r < rows; ++r) {
    T* row = &packed_rows[r * (depth + 1) * kPerLane];
    for (size_t k = 0; k < channels; ++k)
      row[k] = static_cast<T>(a[r][k] + (set.unsigned_rows ? 128 : 0));
    const uint32_t term = winograd_term(a[r]);
    std::memcpy(row + channels, &term, sizeof(term));
  }
  std::vector<T> panel((depth + 1) * set.columns * kPerLane);
  for (size_t c = 0; c < set.columns; ++c) {
    uint32_t start = c < set.winograd_columns ? -winograd_term(b[c]) : 0;
    for (size_t k = 0; k < channels; ++k) {
      panel[((k / kPerLane + 1) * set.columns + c) * kPerLane + k % kPerLane] =
          static_cast<T>(b[c][k]);
      start -= set.unsigned_rows ? 128 * b[c][k] : 0;
    }
    std::memcpy(&panel[c * kPerLane], &start, sizeof(start));
  }

  Buffer buffer;
  auto* sums = buffer.Reserve<uint32_t>(rows * set.columns);
  const auto* weights = reinterpret_cast<const std::byte*>(panel.data());
  // In two parts, the second of which goes on from the first.
  const auto* first_row = reinterpret_cast<const std::byte*>(packed_rows.data());
  const size_t head = depth / 4 * 2;
  for (const auto& [first, count] : {std::pair{size_t{0}, head}, {head, depth - head}}) {
    set.tiles[rows - 1]({first_row + first * kLaneBytes, (depth + 1) * kLaneBytes,
                         weights + (first + 1) * set.columns * kLaneBytes, count,
                         first == 0 ? weights : nullptr, first_row + depth * kLaneBytes, sums,
                         weights, 0});
  }
  for (size_t i = 0; i < rows * set.columns; ++i) {
    uint32_t expected = 0;
    for (size_t k = 0; k < channels; ++k) expected += a[i / set.columns][k] * b[i % set.columns][k];
    ASSERT_EQ(sums[i], expected) << rows << " rows, depth " << depth << ", sum " << i;
  }
}

TEST(Tile, SumsFullRangeInt16Exactly) {
  for (size_t rows = 1; rows <= ActiveTiles(Compute::kInt16).rows; ++rows) {
    for (const size_t depth : {2, 16, 770})
      ExpectExactSums<int16_t>(Compute::kInt16, 16383, rows, depth);
  }
}

TEST(Tile, SumsFullRangeInt8Exactly) {
  for (size_t rows = 1; rows <= ActiveTiles(Compute::kInt8).rows; ++rows) {
    for (const size_t depth : {1, 32, 769})
      ExpectExactSums<int8_t>(Compute::kInt8, 127, rows, depth);
  }
}

}  // namespace
}  // namespace ingot::kernels
