#include "kernels/linear.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "base/sizes.h"
#include "kernels/block_weights.h"
#include "kernels/pairing.h"
#include "kernels/rounding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// Where the sums of one tile go: out = activation(sums * steps + base + addend) * factor +
// residual. The last four have rows `stride` apart.
struct Epilogue {
  const float* steps;
  const float* base;  // The bias, or what the earlier segments gave.
  size_t base_stride;
  const float* addend;
  const float* factor;
  const float* residual;
  float* out;
  size_t stride;
  size_t rows;
  size_t columns;
};

// What a tile's sums are.
enum class Sums { kFloats, kScaledFloats, kIntegers };

template <Activation kActivation, Sums kSums>
HWY_NOINLINE HWY_FLATTEN void Finish(const TileOperands& tile, size_t tile_columns,
                                     const Epilogue& epilogue) {
  const Epilogue e = epilogue;  // Copies, which no store below can alias.
  const std::byte* const trailers = tile.row_terms;
  const size_t row_stride = tile.row_stride;
  const auto* const sums = static_cast<const float*>(tile.sums);
  // Each test then serves a whole row of the tile, which matters when rows are short.
  const auto finish = [&]<size_t kVectors>(size_t column, size_t lanes) HWY_ATTR {
    Floats y[kVectors];
    const auto each = [&](const auto& body) HWY_ATTR {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) body(y[v], column + v * kLanes);
    };
    for (size_t r = 0, at = 0; r < e.rows; ++r, at += e.stride) {
      const float* const base = e.base + r * e.base_stride;
      each([&](Floats& x, size_t c) HWY_ATTR { x = Load(sums + r * tile_columns + c); });
      if constexpr (kSums != Sums::kFloats) {
        const Floats step =
            Splat(reinterpret_cast<const RowTrailer*>(trailers + r * row_stride)->step);
        each([&](Floats& x, size_t c) HWY_ATTR {
          if constexpr (kSums == Sums::kIntegers) x = hn::ConvertTo(kFloats, hn::BitCast(kInts, x));
          x = hn::MulAdd(x * step, Load(e.steps + c), Load(base + c));
        });
      } else {
        each([&](Floats& x, size_t c) HWY_ATTR { x += Load(base + c); });
      }
      if (e.addend != nullptr)
        each([&](Floats& x, size_t c) HWY_ATTR { x += Load(e.addend + at + c, lanes); });
      each([&](Floats& x, size_t) HWY_ATTR { x = Activated<kActivation>(x); });
      if (e.factor != nullptr)
        each([&](Floats& x, size_t c) HWY_ATTR { x *= Load(e.factor + at + c, lanes); });
      if (e.residual != nullptr)
        each([&](Floats& x, size_t c) HWY_ATTR { x += Load(e.residual + at + c, lanes); });
      each([&](Floats& x, size_t c) HWY_ATTR { Store(x, e.out + at + c, lanes); });
    }
  };
  if (e.columns == kTileVectors * kLanes)
    return finish.template operator()<kTileVectors>(0, kLanes);
  ForEachVector(e.columns,
                [&](size_t c, size_t lanes) HWY_ATTR { finish.template operator()<1>(c, lanes); });
}

// Finish() for a segment that is not the last: totals = sums * steps + base, in whole vectors.
HWY_INLINE void AddSegment(const TileOperands& tile, size_t rows, const float* steps,
                           const float* base, size_t base_stride, float* totals) {
  Floats column_steps[kTileVectors];
  for (size_t v = 0; v < kTileVectors; ++v) column_steps[v] = Load(steps + v * kLanes);
  const auto* sums = static_cast<const int32_t*>(tile.sums);
  const std::byte* trailer = tile.row_terms;
  for (size_t r = 0, stride = tile.row_stride; r < rows;
       ++r, trailer += stride, base += base_stride) {
    const Floats step = Splat(reinterpret_cast<const RowTrailer*>(trailer)->step);
#pragma GCC unroll 4
    for (size_t v = 0; v < kTileVectors; ++v, sums += kLanes, totals += kLanes) {
      Store(hn::MulAdd(hn::ConvertTo(kFloats, hn::Load(kInts, sums)) * step, column_steps[v],
                       Load(base + v * kLanes)),
            totals);
    }
  }
}

// Starts to load what Finish() will want of one tile, so that it arrives while the tile multiplies.
HWY_INLINE void Fetch(const void* corner, size_t stride, size_t rows, size_t columns) {
  for (size_t r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (size_t c = 0; c < kTileVectors * kLanes; c += kCacheLine / sizeof(float)) {
      if (c < columns) __builtin_prefetch(static_cast<const float*>(corner) + r * stride + c, 0, 2);
    }
  }
}

struct PreparedRows {
  const std::byte* data;
  size_t stride;
  size_t segment_stride;
  Sums sums = Sums::kFloats;
  // Whether the weights are paired, but a row is such that only a plain tile can take it.
  bool has_odd_row = false;
};

// The rows as tiles read them: rounded or paired, or else gathered unless they already lie in
// order.
PreparedRows Prepare(const WeightLayout& layout, const Product& product, size_t first,
                     size_t rows) {
  // A source fills as many rows at once as the rounder takes, which then stay in the L1 cache.
  constexpr size_t kRowsAtOnce = 16;
  thread_local Buffer source_buffer;
  const size_t source_stride = RoundUp(layout.channels, kLanes);
  float* const from_source = product.source != nullptr
                                 ? source_buffer.Reserve<float>(kRowsAtOnce * source_stride)
                                 : nullptr;
  const auto row_at = [&](size_t r) -> std::span<const float> {
    if (from_source != nullptr)
      return {from_source + r % kRowsAtOnce * source_stride, layout.channels};
    const size_t number =
        product.row_numbers != nullptr ? product.row_numbers[first + r] : first + r;
    return std::span(product.in + number * layout.channels, layout.channels);
  };
  const bool integer = layout.compute != Compute::kFp32;
  const bool paired = IsPaired(layout, product.weights);
  if (!integer && !paired && product.row_numbers == nullptr && product.source == nullptr) {
    return {std::as_bytes(row_at(0)).data(), layout.channels * sizeof(float), 0};
  }
  thread_local Buffer prepared_buffer;
  const size_t length = layout.segment_channels;
  const size_t stride = RoundUp(layout.depth * kLaneBytes, kCacheLine) + kCacheLine;
  std::byte* prepared = prepared_buffer.Reserve(layout.segments * rows * stride);
  if (!integer && !paired && product.source != nullptr) {
    (*product.source)(first, {reinterpret_cast<float*>(prepared), stride / sizeof(float), rows});
    return {prepared, stride, 0};
  }
  const auto* scale = reinterpret_cast<const float*>(product.weights);
  const auto* shift = reinterpret_cast<const float*>(product.weights + layout.shift_offset);
  Rounder rounder({layout.compute, length, scale, shift, layout.tiles->unsigned_rows});
  bool has_odd_row = false;
  for (size_t r = 0; r < rows; ++r) {
    if (product.source != nullptr && r % kRowsAtOnce == 0) {
      rounder.Flush();
      (*product.source)(first + r, {from_source, source_stride, std::min(kRowsAtOnce, rows - r)});
    }
    // Scattered rows defeat the hardware's prefetcher. The rounder reads them some rows later.
    for (size_t k = 0; product.row_numbers != nullptr && k < layout.channels;
         k += kCacheLine / sizeof(float)) {
      __builtin_prefetch(&row_at(r)[k], 0, 2);
    }
    if (paired) has_odd_row |= !PairRow(row_at(r), product.weights, prepared + r * stride);
    if (!integer && !paired) std::ranges::copy(std::as_bytes(row_at(r)), prepared + r * stride);
    for (size_t s = 0, k = 0; integer && s < layout.segments; ++s, k += length) {
      rounder.Add({row_at(r).subspan(k, std::min(length, layout.channels - k)), k,
                   prepared + (s * rows + r) * stride});
    }
  }
  const Sums sums = integer ? Sums::kIntegers : paired ? Sums::kScaledFloats : Sums::kFloats;
  return {prepared, stride, rows * stride, sums, has_odd_row};
}

// The steps of a panel that all tiles take before any goes on: as many as stay in the L1 cache.
size_t SliceDepth(const WeightLayout& layout) {
  constexpr size_t kSliceBytes = size_t{24} << 10;
  const size_t unit =
      layout.blocks.bits == 0 ? 2 : layout.depth / (layout.channels / layout.blocks.size);
  const size_t slices = DivideUp(layout.depth * layout.row_bytes, kSliceBytes);
  return RoundUp(DivideUp(layout.depth, std::max<size_t>(slices, 1)), unit);
}

// Multiplies a block of rows, which stays in the L2 cache, by a range of panels. The weights are
// one stream from memory, of which each tile fetches its share ahead of need.
class BlockProduct {
 public:
  BlockProduct(const WeightLayout& layout, const Product& product, size_t first_row, size_t rows,
               size_t end_panel)
      : layout_(layout),
        product_(product),
        first_row_(first_row),
        rows_(rows),
        prepared_(Prepare(layout, product, first_row, rows)),
        slice_depth_(std::max<size_t>(SliceDepth(layout), 1)),
        set_(prepared_.sums == Sums::kScaledFloats && !has_odd_row() ? *layout.tiles->paired
                                                                     : *layout.tiles),
        tiles_(DivideUp(rows, set_.rows)),
        stream_end_(product.weights + layout.panel_offset + end_panel * layout.panel_bytes) {
    WithActivation(product.activation, [&]<Activation kActivation>() HWY_ATTR {
      finish_ =
          std::array{&Finish<kActivation, Sums::kFloats>, &Finish<kActivation, Sums::kScaledFloats>,
                     &Finish<kActivation, Sums::kIntegers>}[static_cast<size_t>(prepared_.sums)];
    });
    thread_local Buffer buffer;
    expanded_ = buffer.Reserve((slice_depth_ + 2 * rows) * layout.row_bytes);
    sums_ = expanded_ + slice_depth_ * layout.row_bytes;
    totals_ = reinterpret_cast<float*>(sums_ + rows * layout.row_bytes);
  }

  bool has_odd_row() const { return prepared_.has_odd_row; }

  void MultiplyPanel(size_t index) const {
    const size_t column = index * layout_.tiles->columns;
    Fetch(Bias(column), 0, 1, layout_.tiles->columns);
    for (size_t segment = 0; segment < layout_.segments; ++segment) {
      const std::byte* header = product_.weights + layout_.panel_offset +
                                index * layout_.panel_bytes + segment * layout_.segment_bytes;
      for (size_t done = 0; done == 0 || done < layout_.depth; done += slice_depth_)
        MultiplySlice(header, segment, done, column);
    }
  }

 private:
  const float* Bias(size_t column) const {
    return reinterpret_cast<const float*>(product_.weights + layout_.bias_offset) + column;
  }

  size_t StoredBytes(size_t steps) const {
    return steps * (layout_.segment_bytes - WeightLayout::kHeaderRows * layout_.row_bytes) /
           std::max<size_t>(layout_.depth, 1);
  }

  // Those of the first tile.
  TileOperands OperandsOf(const std::byte* header, size_t segment, size_t done) const {
    const std::byte* rows = prepared_.data + segment * prepared_.segment_stride;
    const std::byte* stored =
        header + WeightLayout::kHeaderRows * layout_.row_bytes + StoredBytes(done);
    const size_t lookahead = StoredBytes(slice_depth_) + (size_t{8} << 10);
    TileOperands tile{.rows = rows + done * kLaneBytes,
                      .row_stride = prepared_.stride,
                      .weights = stored,
                      .depth = std::min(slice_depth_, layout_.depth - done),
                      .start = done == 0 ? header : nullptr,
                      .row_terms = rows + layout_.depth * kLaneBytes,
                      .sums = sums_,
                      .prefetch = stored + lookahead,
                      .prefetch_stride = std::min(
                          kCacheLine, DivideUp(layout_.segment_bytes,
                                               tiles_ * std::max<size_t>(layout_.depth, 1)))};
    // The panel's starting sums are those of the identity.
    static constexpr std::array<std::byte, kMostTileColumns * kLaneBytes> kZeros{};
    if (done == 0 && has_odd_row()) tile.start = kZeros.data();
    if (tile.prefetch >= stream_end_) {
      tile.prefetch = product_.next_weights != nullptr
                          ? product_.next_weights + (tile.prefetch - stream_end_)
                          : stored;
    }
    if (layout_.blocks.bits != 0) {
      // With few rows there is little time between expansions, so the expansion fetches too.
      ExpandBlocks(layout_, stored,
                   tile.depth * (layout_.channels / layout_.blocks.size) / layout_.depth,
                   tiles_ <= 2 ? lookahead : 0, expanded_);
      tile.weights = expanded_;
    }
    return tile;
  }

  void MultiplySlice(const std::byte* header, size_t segment, size_t done, size_t column) const {
    const size_t width = layout_.tiles->columns;
    const auto* steps = reinterpret_cast<const float*>(header + layout_.row_bytes);
    const bool ends_segment = done + slice_depth_ >= layout_.depth;
    const bool ends_product = ends_segment && segment + 1 == layout_.segments;
    const size_t least_height = rows_ / tiles_;
    const size_t taller = rows_ % tiles_;
    const size_t columns = std::min(width, layout_.columns - column);
    const size_t stride = product_.out_stride != 0 ? product_.out_stride : layout_.columns;
    const auto& tiles = set_.For(columns);
    TileOperands tile = OperandsOf(header, segment, done);
    for (size_t t = 0, row = 0; t < tiles_; ++t) {
      const size_t height = least_height + (t < taller ? 1 : 0);
      const size_t at = (first_row_ + row) * stride + column;
      const auto corner = [at](auto* matrix) { return matrix != nullptr ? matrix + at : nullptr; };
      if (ends_product) {
        if (product_.addend != nullptr) Fetch(product_.addend + at, stride, height, columns);
        if (product_.residual != nullptr) Fetch(product_.residual + at, stride, height, columns);
      }
      tiles[height - 1](tile);

      float* totals = totals_ + row * width;
      const float* base = segment == 0 ? Bias(column) : totals;
      const size_t base_stride = segment == 0 ? 0 : width;
      if (ends_product) {
        finish_(tile, width,
                {steps, base, base_stride, corner(product_.addend), corner(product_.factor),
                 corner(product_.residual), corner(product_.out), stride, height, columns});
      } else if (ends_segment) {
        AddSegment(tile, height, steps, base, base_stride, totals);
      }
      row += height;
      if (slice_depth_ < layout_.depth) tile.sums = sums_ + row * layout_.row_bytes;
      tile.rows += height * tile.row_stride;
      tile.row_terms += height * tile.row_stride;
      tile.prefetch += tile.prefetch_stride * tile.depth;
    }
  }

  const WeightLayout& layout_;
  const Product& product_;
  size_t first_row_;
  size_t rows_;
  PreparedRows prepared_;
  size_t slice_depth_;
  const TileSet& set_;
  size_t tiles_;
  const std::byte* stream_end_;
  decltype(&Finish<Activation::kNone, Sums::kFloats>) finish_ = nullptr;
  std::byte* expanded_;
  std::byte* sums_;
  float* totals_;
};

void MultiplyBlock(const WeightLayout& layout, const Product& product, size_t first_row,
                   size_t rows, size_t first_panel, size_t end_panel) {
  const BlockProduct block(layout, product, first_row, rows, end_panel);
  if (block.has_odd_row() && rows > 1) {
    // The other rows keep the bits that they have in any other company.
    MultiplyBlock(layout, product, first_row, rows / 2, first_panel, end_panel);
    return MultiplyBlock(layout, product, first_row + rows / 2, rows - rows / 2, first_panel,
                         end_panel);
  }
  for (size_t index = first_panel; index < end_panel; ++index) block.MultiplyPanel(index);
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

  const size_t depth = layout.segments * layout.depth;
  const size_t lanes = product.rows * depth * layout.columns;
  const size_t workers = std::clamp<size_t>(lanes / kLeastLanesPerThread, 1, threads.count());
  const size_t row_parts = std::clamp<size_t>(product.rows / kLeastRowsPerThread, 1, workers);
  const size_t column_parts = std::min(workers / row_parts, layout.panels);
  // Small weights are cheap to read again, and a small block keeps its rows in a nearer cache.
  const size_t block_bytes = std::min(kBlockBytes, layout.bytes);
  const size_t most_rows =
      std::max(block_bytes / ((depth + 1) * kLaneBytes), 2 * kLeastRowsPerThread);
  const size_t blocks = RoundUp(DivideUp(product.rows, most_rows), row_parts);
  // A thread keeps to neighbouring rows, which it is likely to have made in the step before.
  threads.ParallelFor(row_parts * column_parts, [&](size_t task) {
    const size_t share = blocks / row_parts;
    const size_t part = task % column_parts;
    for (size_t i = 0, block = task / column_parts * share; i < share; ++i, ++block) {
      const size_t first_row = product.rows * block / blocks;
      INGOT_DISPATCH(MultiplyBlock)(
          layout, product, first_row, product.rows * (block + 1) / blocks - first_row,
          layout.panels * part / column_parts, layout.panels * (part + 1) / column_parts);
    }
  });
}

}  // namespace ingot::kernels
#endif
