#include "kernels/linear.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "base/sizes.h"
#include "kernels/block_weights.h"
#include "kernels/rounding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// Turns the sums of one tile into output, from `row` and `column` on. `tile` has its operands.
template <Activation kActivation, bool kInteger>
HWY_NOINLINE void Finish(const WeightLayout& layout, const Product& product,
                         const TileOperands& tile, size_t row, size_t rows, size_t column) {
  const auto* steps = reinterpret_cast<const float*>(product.weights + layout.step_offset) + column;
  const auto* bias = reinterpret_cast<const float*>(product.weights + layout.bias_offset) + column;
  const size_t tile_columns = layout.tiles->columns;
  const size_t columns = std::min(tile_columns, layout.columns - column);
  const size_t stride = layout.columns;
  const std::byte* const trailers = tile.rows + tile.depth * kLaneBytes;
  const size_t row_stride = tile.row_stride;
  const auto* const all_sums = static_cast<const float*>(tile.sums);
  const float* const factor = product.factor;
  const float* const residual = product.residual;
  float* const out = product.out;
  ForEachVector(columns, [&](size_t c, size_t lanes) HWY_ATTR {
    const Floats column_step = Load(steps + c);
    const Floats column_bias = Load(bias + c);
    for (size_t r = 0; r < rows; ++r) {
      const size_t at = (row + r) * stride + column + c;
      Floats y = Load(all_sums + r * tile_columns + c);
      if constexpr (kInteger) {
        const float step = reinterpret_cast<const RowTrailer*>(trailers + r * row_stride)->step;
        y = hn::MulAdd(hn::ConvertTo(kFloats, hn::BitCast(kInts, y)) * Splat(step), column_step,
                       column_bias);
      } else {
        y += column_bias;
      }
      y = Activated<kActivation>(y);
      if (factor != nullptr) y *= Load(factor + at, lanes);
      if (residual != nullptr) y += Load(residual + at, lanes);
      Store(y, out + at, lanes);
    }
  });
}

struct PreparedRows {
  const std::byte* data;
  size_t stride;
};

// The rows as tiles read them: rounded, or else gathered unless they already lie in order.
PreparedRows Prepare(const WeightLayout& layout, const Product& product, size_t first,
                     size_t rows) {
  const auto row_at = [&](size_t r) {
    const size_t number =
        product.row_numbers != nullptr ? product.row_numbers[first + r] : first + r;
    return std::span(product.in + number * layout.channels, layout.channels);
  };
  const bool integer = layout.compute != Compute::kFp32;
  if (!integer && product.row_numbers == nullptr) {
    return {std::as_bytes(row_at(0)).data(), layout.channels * sizeof(float)};
  }
  thread_local Buffer prepared_buffer;
  thread_local Buffer scratch_buffer;
  const size_t stride = layout.depth * kLaneBytes + kCacheLine;
  std::byte* prepared = prepared_buffer.Reserve(rows * stride);
  float* scratch = scratch_buffer.Reserve<float>(PaddedChannels(layout.compute, layout.channels));
  const Rounding rounding{layout.compute, reinterpret_cast<const float*>(product.weights),
                          reinterpret_cast<const float*>(product.weights + layout.shift_offset),
                          layout.tiles->unsigned_rows};
  for (size_t r = 0; r < rows; ++r) {
    // Scattered rows defeat the hardware's prefetcher.
    for (size_t k = 0; product.row_numbers != nullptr && r + 2 < rows && k < layout.channels;
         k += kCacheLine / sizeof(float)) {
      __builtin_prefetch(&row_at(r + 2)[k]);
    }
    if (integer) {
      RoundRow(rounding, row_at(r), scratch, prepared + r * stride);
    } else {
      std::ranges::copy(std::as_bytes(row_at(r)), prepared + r * stride);
    }
  }
  return {prepared, stride};
}

// Multiplies a block of rows, which stays in the L2 cache, by a range of panels. While the tiles
// share one panel, each fetches its share of the next from memory.
void MultiplyBlock(const WeightLayout& layout, const Product& product, size_t first_row,
                   size_t rows, size_t first_panel, size_t end_panel) {
  alignas(kCacheLine) float sums[kMostTileRows * kMostTileColumns];
  const auto [block, row_stride] = Prepare(layout, product, first_row, rows);
  const bool integer = layout.compute != Compute::kFp32;
  decltype(&Finish<Activation::kNone, false>) finish = nullptr;
  WithActivation(product.activation, [&]<Activation kActivation>() HWY_ATTR {
    finish = integer ? &Finish<kActivation, true> : &Finish<kActivation, false>;
  });

  const size_t tiles = DivideUp(rows, layout.tiles->rows);
  const size_t prefetch_stride =
      std::min(kCacheLine, DivideUp(layout.panel_bytes, tiles * std::max<size_t>(layout.depth, 1)));
  for (size_t index = first_panel; index < end_panel; ++index) {
    const std::byte* stored = product.weights + layout.panel_offset + index * layout.panel_bytes;
    TileOperands tile{block,          row_stride, stored,
                      layout.depth,   sums,       stored + layout.panel_bytes,
                      prefetch_stride};
    if (layout.blocks.bits != 0) {
      thread_local Buffer buffer;
      std::byte* expanded = buffer.Reserve((layout.depth + 1) * layout.tiles->columns * kLaneBytes);
      ExpandPanel(layout, stored, expanded);
      tile.panel = expanded;
    }
    for (size_t t = 0, row = first_row; t < tiles; ++t) {
      const size_t height = rows / tiles + (t < rows % tiles ? 1 : 0);
      layout.tiles->tiles[height - 1](tile);
      finish(layout, product, tile, row, height, index * layout.tiles->columns);
      row += height;
      tile.rows += height * row_stride;
      tile.prefetch += prefetch_stride * layout.depth;
    }
  }
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void Multiply(Threads& threads, const WeightLayout& layout, const Product& product) {
  // Fewer rows than this do not pay for reading all the weights, so threads split the columns.
  constexpr size_t kLeastRowsPerThread = 48;
  constexpr size_t kBlockBytes = size_t{512} << 10;
  constexpr size_t kLeastLanesPerThread = size_t{1} << 14;
  if (product.rows == 0) return;

  const size_t lanes = product.rows * layout.depth * layout.columns;
  const size_t workers = std::clamp<size_t>(lanes / kLeastLanesPerThread, 1, threads.count());
  const size_t row_parts = std::clamp<size_t>(product.rows / kLeastRowsPerThread, 1, workers);
  const size_t column_parts = std::min(workers / row_parts, layout.panels);
  const size_t most_rows =
      std::max(kBlockBytes / ((layout.depth + 1) * kLaneBytes), 2 * kLeastRowsPerThread);
  const size_t blocks = RoundUp(DivideUp(product.rows, most_rows), row_parts);
  threads.ParallelFor(blocks * column_parts, [&](size_t task) {
    const size_t block = task / column_parts;
    const size_t part = task % column_parts;
    const size_t first_row = product.rows * block / blocks;
    INGOT_DISPATCH(MultiplyBlock)(
        layout, product, first_row, product.rows * (block + 1) / blocks - first_row,
        layout.panels * part / column_parts, layout.panels * (part + 1) / column_parts);
  });
}

}  // namespace ingot::kernels
#endif
