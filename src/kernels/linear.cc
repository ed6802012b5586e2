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

#include "kernels/linear_epilogue-inl.h"
#include "kernels/linear_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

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
