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
  const std::byte* const trailers = tile.row_terms;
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

// Starts to load what Finish() will want of one tile, so that it arrives while the tile multiplies.
HWY_INLINE void Fetch(const void* corner, const WeightLayout& layout, size_t rows) {
  for (size_t r = 0; r < rows; ++r) {
    for (size_t c = 0; c < layout.tiles->columns; c += kCacheLine / sizeof(float)) {
      __builtin_prefetch(static_cast<const float*>(corner) + r * layout.columns + c, 0, 2);
    }
  }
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

// The steps of a panel that all tiles take before any goes on: as many as stay in the L1 cache.
size_t SliceDepth(const WeightLayout& layout) {
  constexpr size_t kSliceBytes = size_t{24} << 10;
  const size_t unit =
      layout.blocks.bits == 0 ? 2 : layout.depth / (layout.channels / layout.blocks.size);
  const size_t slices = DivideUp(layout.depth * layout.tiles->columns * kLaneBytes, kSliceBytes);
  return RoundUp(DivideUp(layout.depth, std::max<size_t>(slices, 1)), unit);
}

// Multiplies a block of rows, which stays in the L2 cache, by a range of panels. The weights are
// one stream from memory, of which each tile fetches its share ahead of need.
void MultiplyBlock(const WeightLayout& layout, const Product& product, size_t first_row,
                   size_t rows, size_t first_panel, size_t end_panel) {
  const auto [block, row_stride] = Prepare(layout, product, first_row, rows);
  const bool integer = layout.compute != Compute::kFp32;
  decltype(&Finish<Activation::kNone, false>) finish = nullptr;
  WithActivation(product.activation, [&]<Activation kActivation>() HWY_ATTR {
    finish = integer ? &Finish<kActivation, true> : &Finish<kActivation, false>;
  });

  const size_t step_bytes = layout.tiles->columns * kLaneBytes;
  const size_t slice_depth = SliceDepth(layout);
  const size_t tiles = DivideUp(rows, layout.tiles->rows);
  thread_local Buffer buffer;
  std::byte* const expanded = buffer.Reserve((slice_depth + rows) * step_bytes);
  std::byte* const sums = expanded + slice_depth * step_bytes;
  const auto stored_bytes = [&](size_t steps) {
    return steps * (layout.panel_bytes - step_bytes) / std::max<size_t>(layout.depth, 1);
  };
  const size_t lookahead = stored_bytes(slice_depth) + (size_t{8} << 10);
  const size_t prefetch_stride = std::min(kCacheLine, DivideUp(stored_bytes(1), tiles));
  const std::byte* const stream_end =
      product.weights + layout.panel_offset + end_panel * layout.panel_bytes;

  for (size_t index = first_panel; index < end_panel; ++index) {
    const size_t column = index * layout.tiles->columns;
    const std::byte* panel = product.weights + layout.panel_offset + index * layout.panel_bytes;
    Fetch(product.weights + layout.step_offset + column * sizeof(float), layout, 1);
    Fetch(product.weights + layout.bias_offset + column * sizeof(float), layout, 1);
    for (size_t done = 0; done == 0 || done < layout.depth;
         done += std::max<size_t>(slice_depth, 1)) {
      const std::byte* stored = panel + step_bytes + stored_bytes(done);
      TileOperands tile{block + done * kLaneBytes,
                        row_stride,
                        stored,
                        std::min(slice_depth, layout.depth - done),
                        done == 0 ? panel : nullptr,
                        block + layout.depth * kLaneBytes,
                        sums,
                        stored + lookahead,
                        prefetch_stride};
      if (tile.prefetch >= stream_end) {
        tile.prefetch = product.next_weights != nullptr
                            ? product.next_weights + (tile.prefetch - stream_end)
                            : stored;
      }
      if (layout.blocks.bits != 0) {
        // With few rows there is little time between expansions, so the expansion fetches too.
        ExpandBlocks(layout, stored,
                     tile.depth * (layout.channels / layout.blocks.size) / layout.depth,
                     tiles <= 2 ? lookahead : 0, expanded);
        tile.weights = expanded;
      }
      const bool finishes = done + slice_depth >= layout.depth;
      for (size_t t = 0, row = first_row; t < tiles; ++t) {
        const size_t height = rows / tiles + (t < rows % tiles ? 1 : 0);
        if (finishes && product.residual != nullptr)
          Fetch(product.residual + row * layout.columns + column, layout, height);
        layout.tiles->tiles[height - 1](tile);
        if (finishes) finish(layout, product, tile, row, height, column);
        if (slice_depth < layout.depth)
          tile.sums = static_cast<std::byte*>(tile.sums) + height * step_bytes;
        row += height;
        tile.rows += height * row_stride;
        tile.row_terms += height * row_stride;
        tile.prefetch += prefetch_stride * tile.depth;
      }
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
