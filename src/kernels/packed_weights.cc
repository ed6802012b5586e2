#include "kernels/packed_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "base/buffer.h"
#include "base/sizes.h"
#include "kernels/pairing.h"
#include "kernels/rounding.h"
#include "kernels/transpose.h"

namespace ingot::kernels {
namespace {

template <class T>
T* Part(std::byte* packed, size_t offset) {
  return reinterpret_cast<T*>(packed + offset);
}

// Raises values that are tiny, or not finite, to a fraction of the median.
void Floor(std::vector<float>& values, float fraction) {
  std::ranges::replace_if(values, [](float value) { return !std::isfinite(value); }, 0.0f);
  std::vector<float> sorted = values;
  const auto median = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, median);
  const float floor = *median > 1e-12f ? *median * fraction : 1.0f;
  for (float& value : values) value = std::max(value, floor);
}

// The factor of each input channel; its weights get the inverse. The rounding error of a product
// goes with the norm of the scaled input times that of the scaled weights, which is least when
// each channel's two sides are equally large. Random signs make the int8 rotation a random one.
std::vector<float> Balance(const WeightLayout& layout, const PlainWeights& weights) {
  std::vector<float> norms(layout.channels);
  for (size_t column = 0; column < layout.columns; ++column) {
    const float* values = weights.values + column * weights.column_stride;
    for (size_t k = 0; k < layout.channels; ++k) {
      norms[k] += values[k * weights.channel_stride] * values[k * weights.channel_stride];
    }
  }
  for (float& norm : norms) norm = std::sqrt(norm);
  Floor(norms, 1e-3f);

  // A channel that was quiet in the samples may be loud on other input, so it is not trusted far.
  std::vector<float> deviations(layout.channels, 1.0f);
  if (weights.input_deviation != nullptr) {
    std::copy_n(weights.input_deviation, layout.channels, deviations.begin());
    Floor(deviations, 0.5f);
    // After a rectifier, most channels may be silent, and the median with them.
    const float least =
        std::reduce(deviations.begin(), deviations.end()) / 4 / static_cast<float>(layout.channels);
    for (float& deviation : deviations) deviation = std::max(deviation, least);
  }

  std::mt19937 signs;
  std::vector<float> balance(layout.channels);
  for (size_t k = 0; k < layout.channels; ++k) {
    balance[k] = std::sqrt(norms[k] / deviations[k]) * (signs() % 2 == 0 ? 1.0f : -1.0f);
  }
  return balance;
}

// What a tile starts from, to cancel the terms that its way of multiplying adds.
int32_t StartingSum(const WeightLayout& layout, size_t column_in_panel, const std::byte* rounded,
                    const RowTrailer& trailer) {
  uint32_t excess = 0;
  if (column_in_panel < layout.tiles->winograd_columns) excess = trailer.winograd_term;
  if (layout.tiles->unsigned_rows) {
    const auto* values = reinterpret_cast<const int8_t*>(rounded);
    excess = 128U * std::accumulate(values, values + layout.depth * kLaneBytes, 0);
  }
  return static_cast<int32_t>(-excess);
}

void PackFloatPanel(const WeightLayout& layout, const PlainWeights& weights, size_t first,
                    size_t count, float* panel) {
  const size_t width = layout.tiles->columns;
  const float* const values = weights.values + first * weights.column_stride;
  float* const lanes = panel + WeightLayout::kHeaderRows * width;
  if (weights.column_stride != 1)
    return Transpose(values, weights.column_stride, count, layout.channels, lanes, width);
  for (size_t k = 0; k < layout.channels; ++k)
    std::copy_n(values + k * weights.channel_stride, count, lanes + k * width);
}

// Several chains of sums, which a compiler may not make of one.
double Dot(const float* a, const float* b, size_t count) {
  std::array<double, 8> sums{};
  size_t i = 0;
  for (; i + sums.size() <= count; i += sums.size()) {
    for (size_t j = 0; j < sums.size(); ++j) sums[j] += a[i + j] * b[i + j];
  }
  return std::inner_product(a + i, a + count, b + i, std::reduce(sums.begin(), sums.end()));
}

// `inverse` undoes the balance of each channel.
void PackIntegerPanel(const WeightLayout& layout, const PlainWeights& weights, const float* inverse,
                      size_t first, size_t count, std::byte* panel, std::byte* packed) {
  const float* columns = weights.values + first * weights.column_stride;
  size_t column_stride = weights.column_stride;
  thread_local Buffer column_buffer;
  if (weights.channel_stride != 1) {
    float* const gathered = column_buffer.Reserve<float>(count * layout.channels);
    Transpose(columns, weights.channel_stride, layout.channels, count, gathered, layout.channels);
    columns = gathered;
    column_stride = layout.channels;
  }

  const size_t length = layout.segment_channels;
  const std::vector<float> zeros(layout.segments * length);
  const size_t stride = layout.depth * kLaneBytes + kCacheLine;
  thread_local Buffer rounded_buffer;
  std::byte* const rounded = rounded_buffer.Reserve(count * stride);
  Rounder rounder({layout.compute, length, inverse, zeros.data(), /*as_unsigned=*/false});
  for (size_t segment = 0, k = 0; segment < layout.segments; ++segment, k += length) {
    for (size_t c = 0; c < count; ++c) {
      rounder.Add({{columns + c * column_stride + k, std::min(length, layout.channels - k)},
                   k,
                   rounded + c * stride});
    }
    rounder.Flush();
    std::byte* const header = panel + segment * layout.segment_bytes;
    for (size_t c = 0; c < count; ++c) {
      RowTrailer trailer{};
      std::memcpy(&trailer, rounded + c * stride + layout.depth * kLaneBytes, sizeof(trailer));
      Part<int32_t>(header, 0)[c] = StartingSum(layout, c, rounded + c * stride, trailer);
      Part<float>(header, layout.row_bytes)[c] = trailer.step;
    }
    Transpose(Part<float>(rounded, 0), stride / kLaneBytes, count, layout.depth,
              Part<float>(header, WeightLayout::kHeaderRows * layout.row_bytes),
              layout.tiles->columns);
  }
  // The mean is taken out of the input before rounding, and its exact product joins the bias.
  for (size_t c = 0; c < count && weights.input_mean != nullptr; ++c) {
    Part<float>(packed, layout.bias_offset)[first + c] +=
        static_cast<float>(Dot(weights.input_mean, columns + c * column_stride, layout.channels));
  }
}

}  // namespace

WeightLayout::WeightLayout(Compute compute, size_t channels, size_t columns, Blocks blocks)
    : compute(compute),
      channels(channels),
      columns(columns),
      blocks(blocks),
      tiles(&ActiveTiles(compute)) {
  // Shorter segments would gain little, as the bound on a single value takes over. These cost 7% on
  // a BERT-base (Zen 5), and take its worst 1 - cosine over 500 sentences from 2e-5 to 2e-7.
  constexpr size_t kLongestWhole = 512;
  constexpr size_t kLongestSegment = 192;
  if (compute == Compute::kInt16 && blocks.bits == 0 && channels > kLongestWhole) {
    segments = DivideUp(channels, kLongestSegment);
  }
  // A rotation spreads an outlier only over its own block. The wide rows of feed-forward layers
  // have the largest ones, and a step for each block keeps the other blocks fine.
  constexpr size_t kLongestWholeInt8 = 1024;
  if (compute == Compute::kInt8 && channels > kLongestWholeInt8)
    segments = DivideUp(channels, kRotationBlock);
  segment_channels = PaddedChannels(compute, DivideUp(channels, segments));
  depth = segment_channels / (compute == Compute::kInt8 ? 4 : compute == Compute::kInt16 ? 2 : 1);
  row_bytes = tiles->columns * kLaneBytes;
  const size_t stored_rows =
      blocks.bits == 0 ? depth : channels / blocks.size + channels * blocks.bits / 8 / kLaneBytes;
  segment_bytes = CheckedMultiply(kHeaderRows + stored_rows, row_bytes);
  panel_bytes = CheckedMultiply(segments, segment_bytes);
  panels = DivideUp(columns, tiles->columns);
  // A smaller product gains less by pairing than the scaling of its rows costs.
  constexpr size_t kLeastPairedSide = 64;
  constexpr size_t kLeastPairedBytes = size_t{64} << 10;
  may_pair = tiles->paired != nullptr && blocks.bits == 0 && channels % 2 == 0 &&
             std::min(channels, columns) >= kLeastPairedSide &&
             CheckedMultiply(panels, panel_bytes) >= kLeastPairedBytes;
  const bool has_scale = compute != Compute::kFp32 || may_pair;
  shift_offset = has_scale ? RoundUp(segments * segment_channels * sizeof(float), kCacheLine) : 0;
  bias_offset = shift_offset + (may_pair ? kCacheLine : shift_offset);
  const size_t per_column = RoundUp(columns, kMostTileColumns) * sizeof(float);
  panel_offset = bias_offset + per_column;
  bytes = CheckedAdd(panel_offset, CheckedMultiply(panels, panel_bytes));
}

void PackWeights(Threads& threads, const WeightLayout& layout, const PlainWeights& weights,
                 std::byte* packed) {
  std::memset(packed, 0, layout.panel_offset);
  if (weights.bias != nullptr) {
    std::copy_n(weights.bias, layout.columns, Part<float>(packed, layout.bias_offset));
  }

  const size_t padded = layout.compute == Compute::kFp32 ? 0 : layout.shift_offset / sizeof(float);
  std::vector<float> inverse(padded);
  if (padded > 0) {
    const std::vector<float> balance = Balance(layout, weights);
    for (size_t k = 0; k < layout.channels; ++k) {
      inverse[k] = 1 / balance[k];
      Part<float>(packed, 0)[k] = balance[k];
      if (weights.input_mean != nullptr) {
        Part<float>(packed, layout.shift_offset)[k] = -weights.input_mean[k] * balance[k];
      }
    }
  }

  threads.ParallelFor(layout.panels, [&](size_t index) {
    const size_t first = index * layout.tiles->columns;
    const size_t count = std::min(layout.tiles->columns, layout.columns - first);
    const size_t offset = layout.panel_offset + index * layout.panel_bytes;
    std::memset(packed + offset, 0,
                count < layout.tiles->columns ? layout.panel_bytes
                                              : WeightLayout::kHeaderRows * layout.row_bytes);
    if (layout.compute == Compute::kFp32) {
      PackFloatPanel(layout, weights, first, count, Part<float>(packed, offset));
    } else {
      PackIntegerPanel(layout, weights, inverse.data(), first, count, packed + offset, packed);
    }
  });
  if (weights.are_kept) PairWeights(threads, layout, packed);
}

}  // namespace ingot::kernels
