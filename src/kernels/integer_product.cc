#include "kernels/integer_product.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "base/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_product.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// The tiles multiply unsigned rows by signed weights. Flipping the top bit turns either kind into
// the other, and moves its zero by 128.
inline constexpr int32_t kFlip = 128;

// Returns the row's sum.
template <class T>
HWY_INLINE int32_t PrepareRow(const uint8_t* in, size_t count, uint8_t flip, size_t padded,
                              T* out) {
  uint32_t sum = 0;
  for (size_t k = 0; k < count; ++k) sum += out[k] = in[k] ^ flip;
  std::fill(out + count, out + padded, 0);
  return static_cast<int32_t>(sum);
}

// What the columns of one panel need after the tile, padded to its width.
struct PanelTerms {
  alignas(kCacheLine) int32_t zeros[kMostTileColumns] = {};
  alignas(kCacheLine) int32_t sums[kMostTileColumns] = {};  // Of weight - zero.
  alignas(kCacheLine) float scales[kMostTileColumns] = {};
  alignas(kCacheLine) float bias[kMostTileColumns] = {};

  PanelTerms(const IntegerLayout& layout, const IntegerProduct& product, size_t first,
             size_t count) {
    const auto* column_sums = reinterpret_cast<const uint32_t*>(product.weights) + first;
    const auto pick = [&](auto list, size_t c) { return list[list.size() == 1 ? 0 : first + c]; };
    for (size_t c = 0; c < count; ++c) {
      zeros[c] = pick(product.column_zeros, c) - (layout.signed_weights ? 0 : kFlip);
      sums[c] = static_cast<int32_t>(column_sums[c] - layout.channels * zeros[c]);
      if (!product.scales.empty()) scales[c] = pick(product.scales, c);
      if (product.bias != nullptr) bias[c] = product.bias[first + c];
    }
  }
};

template <Activation kActivation>
HWY_NOINLINE void FinishRow(const IntegerProduct& product, const PanelTerms& terms,
                            const int32_t* sums, int32_t row_zero, int32_t row_sum, size_t at,
                            size_t columns) {
  float* const out = static_cast<float*>(product.out) + at;
  const float* const residual = product.residual;
  const bool scaled = !product.scales.empty();
  ForEachVector(columns, [&](size_t c, size_t lanes) HWY_ATTR {
    const Ints exact = hn::Load(kInts, sums + c) -
                       hn::Set(kInts, row_zero) * hn::Load(kInts, terms.sums + c) -
                       hn::Set(kInts, row_sum) * hn::Load(kInts, terms.zeros + c);
    if (!scaled) return Store(hn::BitCast(kFloats, exact), out + c, lanes);
    const Floats y = Activated<kActivation>(hn::ConvertTo(kFloats, exact) * Load(terms.scales + c) +
                                            Load(terms.bias + c));
    Store(residual != nullptr ? y + Load(residual + at + c, lanes) : y, out + c, lanes);
  });
}

void MultiplyIntegers(const IntegerLayout& layout, const IntegerProduct& product, size_t first_row,
                      size_t rows, size_t first_panel, size_t end_panel) {
  thread_local Buffer buffer;
  // Rows a power of two apart would crowd into few sets of the cache.
  const size_t stride = RoundUp(layout.depth * kLaneBytes, kCacheLine) | kCacheLine;
  std::byte* prepared = buffer.Reserve(rows * (stride + sizeof(int32_t)));
  auto* row_sums = reinterpret_cast<int32_t*>(prepared + rows * stride);
  const uint8_t flip = product.signed_rows ? kFlip : 0;
  for (size_t r = 0; r < rows; ++r) {
    const uint8_t* in = product.in + (first_row + r) * layout.channels;
    std::byte* row = prepared + r * stride;
    row_sums[r] = layout.widens ? PrepareRow(in, layout.channels, flip, 2 * layout.depth,
                                             reinterpret_cast<uint16_t*>(row))
                                : PrepareRow(in, layout.channels, flip, 4 * layout.depth,
                                             reinterpret_cast<uint8_t*>(row));
  }
  decltype(&FinishRow<Activation::kNone>) finish = nullptr;
  WithActivation(product.activation,
                 [&]<Activation kActivation>() HWY_ATTR { finish = &FinishRow<kActivation>; });

  const size_t width = layout.tiles->columns;
  alignas(kCacheLine) static constexpr std::byte kZeros[kMostTileColumns * kLaneBytes] = {};
  alignas(kCacheLine) int32_t sums[kMostTileRows * kMostTileColumns];
  for (size_t panel = first_panel; panel < end_panel; ++panel) {
    const size_t columns = std::min(width, layout.columns - panel * width);
    const PanelTerms terms(layout, product, panel * width, columns);
    const std::byte* weights = product.weights + layout.panel_offset + panel * layout.panel_bytes;
    const size_t tiles = DivideUp(rows, layout.tiles->rows);
    const size_t prefetch_stride = std::min(kCacheLine, DivideUp(width * kLaneBytes, tiles));
    for (size_t t = 0; t < tiles; ++t) {
      const size_t row = rows * t / tiles;
      const size_t height = rows * (t + 1) / tiles - row;
      layout.tiles->tiles[height - 1](
          {.rows = prepared + row * stride,
           .row_stride = stride,
           .weights = weights,
           .depth = layout.depth,
           .start = kZeros,
           .sums = sums,
           .prefetch = weights + layout.panel_bytes + t * layout.depth * prefetch_stride,
           .prefetch_stride = prefetch_stride});
      for (size_t r = row; r < row + height; ++r) {
        const int32_t zero =
            product.row_zeros[product.row_zeros.size() == 1 ? 0 : first_row + r] + flip;
        finish(product, terms, sums + (r - row) * width, zero, row_sums[r],
               (first_row + r) * layout.columns + panel * width, columns);
      }
    }
  }
}

Extremes ExtremesOf(std::span<const float> values) {
  Floats low = Splat(0);
  Floats high = Splat(0);
  ForEachVector(values.size(), [&](size_t i, size_t lanes) HWY_ATTR {
    const Floats x = Load(&values[i], lanes);
    low = hn::Min(low, x);
    high = hn::Max(high, x);
  });
  return {hn::ReduceMin(kFloats, low), hn::ReduceMax(kFloats, high)};
}

void Quantise(std::span<const float> values, float scale, float zero, Extremes range,
              uint8_t* out) {
  constexpr hn::RebindToUnsigned<decltype(kInts)> kWords;
  constexpr hn::Rebind<uint8_t, decltype(kInts)> kBytes;
  ForEachVector(values.size(), [&](size_t i, size_t lanes) HWY_ATTR {
    const Floats steps = hn::Clamp(Load(&values[i], lanes) / Splat(scale), Splat(range.low - zero),
                                   Splat(range.high - zero));
    const Ints whole = hn::NearestInt(steps) + hn::Set(kInts, static_cast<int32_t>(zero));
    hn::StoreN(hn::TruncateTo(kBytes, hn::BitCast(kWords, whole)), kBytes, out + i, lanes);
  });
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

IntegerLayout::IntegerLayout(size_t channels, size_t columns, bool signed_weights)
    : channels(channels),
      columns(columns),
      signed_weights(signed_weights),
      widens(!ActiveTiles(Compute::kInt8).unsigned_rows),
      tiles(&ActiveTiles(widens ? Compute::kInt16 : Compute::kInt8)),
      depth(DivideUp<size_t>(channels, widens ? 2 : 4)),
      panels(DivideUp(columns, tiles->columns)),
      panel_offset(RoundUp(CheckedMultiply(columns, sizeof(int32_t)), kCacheLine)),
      panel_bytes(CheckedMultiply(depth, tiles->columns * kLaneBytes)),
      bytes(CheckedAdd(panel_offset, CheckedMultiply(panels, panel_bytes))) {}

void PackIntegers(const IntegerLayout& layout, const uint8_t* weights, std::byte* packed) {
  std::memset(packed, 0, layout.bytes);
  auto* sums = reinterpret_cast<uint32_t*>(packed);
  const uint8_t flip = layout.signed_weights ? 0 : 128;
  const size_t width = layout.tiles->columns;
  const auto pack = [&]<class T>(T* panels) {
    constexpr size_t kPerLane = kLaneBytes / sizeof(T);
    for (size_t k = 0; k < layout.channels; ++k) {
      for (size_t panel = 0; panel < layout.panels; ++panel) {
        T* lanes = panels + (panel * layout.depth + k / kPerLane) * width * kPerLane + k % kPerLane;
        for (size_t c = panel * width; c < std::min(layout.columns, (panel + 1) * width);
             ++c, lanes += kPerLane)
          sums[c] += * lanes = static_cast<int8_t>(weights[k * layout.columns + c] ^ flip);
      }
    }
  };
  std::byte* panels = packed + layout.panel_offset;
  layout.widens ? pack(reinterpret_cast<int16_t*>(panels))
                : pack(reinterpret_cast<int8_t*>(panels));
}

void Multiply(Threads& threads, const IntegerLayout& layout, const IntegerProduct& product) {
  constexpr size_t kBlockRows = 192;
  constexpr size_t kLeastLanesPerThread = size_t{1} << 14;
  const size_t lanes = product.rows * layout.depth * layout.columns;
  const size_t workers = std::clamp<size_t>(lanes / kLeastLanesPerThread, 1, threads.count());
  // With few rows, threads split the columns, so that each reads only its share of the weights.
  const bool has_many_rows = product.rows >= workers * kBlockRows / 4;
  const size_t blocks = RoundUp(DivideUp(product.rows, kBlockRows), has_many_rows ? workers : 1);
  const size_t parts = has_many_rows ? 1 : std::min(workers, layout.panels);
  threads.ParallelFor(blocks * parts, [&](size_t task) {
    const size_t first = product.rows * (task / parts) / blocks;
    INGOT_DISPATCH(MultiplyIntegers)(
        layout, product, first, product.rows * (task / parts + 1) / blocks - first,
        layout.panels * (task % parts) / parts, layout.panels * (task % parts + 1) / parts);
  });
}

Extremes ExtremesOf(std::span<const float> values) { return INGOT_DISPATCH(ExtremesOf)(values); }

void Quantise(std::span<const float> values, float scale, float zero, Extremes range,
              uint8_t* out) {
  INGOT_DISPATCH(Quantise)(values, scale, zero, range, out);
}

}  // namespace ingot::kernels
#endif
