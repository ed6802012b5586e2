// From a product's input to the rows that tiles read. Highway compiles this once per target.
#if defined(INGOT_KERNELS_LINEAR_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_KERNELS_LINEAR_ROWS_INL_H
#undef INGOT_KERNELS_LINEAR_ROWS_INL_H
#else
#define INGOT_KERNELS_LINEAR_ROWS_INL_H
#endif

#include "base/buffer.h"
#include "kernels/linear.h"
#include "kernels/linear_epilogue-inl.h"
#include "kernels/pairing.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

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

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
