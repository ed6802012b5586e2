#include "kernels/block_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/buffer.h"
#include "base/sizes.h"
#include "kernels/rounding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_weights.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// A stored panel has for each block a row of scales and its rows of words. A
// word is as wide as a weight of the arithmetic, and holds the weights of several consecutive
// steps, the first in its top bits. Left there, a value is a signed number ready to be scaled.
template <class Word, size_t kBits>
void Expand(const WeightLayout& layout, const std::byte* stored, size_t blocks, size_t lookahead,
            std::byte* weights) {
  constexpr size_t kParts = 8 * sizeof(Word) / kBits;
  const hn::ScalableTag<Word> words;
  const auto top_bits = hn::Set(words, static_cast<Word>(~0U << (8 * sizeof(Word) - kBits)));
  const size_t width = layout.tiles->columns * kLaneBytes / sizeof(Word);
  const size_t rows_per_block = layout.blocks.size * kBits / 8 / kLaneBytes;
  const size_t ahead = lookahead / sizeof(Word);
  const auto* from = reinterpret_cast<const Word*>(stored);
  auto* to = reinterpret_cast<Word*>(weights);
  for (size_t block = 0; block < blocks; ++block) {
    const Word* scales = from;
    for (size_t i = 0; i < width; i += kCacheLine / sizeof(Word))
      __builtin_prefetch(from + i + ahead, 0, 2);
    from += width;
    for (size_t row = 0; row < rows_per_block; ++row, from += width, to += kParts * width) {
      for (size_t i = 0; i < width; i += hn::Lanes(words)) {
        const auto scale = hn::Load(words, scales + i);
        __builtin_prefetch(from + i + ahead, 0, 2);
        auto word = hn::Load(words, from + i);
#pragma GCC unroll 8
        for (size_t part = 0; part < kParts; ++part, word = hn::ShiftLeft<kBits>(word)) {
          auto values = word & top_bits;
          if constexpr (sizeof(Word) == 2) {
            values = hn::MulFixedPoint15(values, scale);
          } else {
            values =
                hn::BitCast(words, hn::ConvertTo(kFloats, values) * hn::BitCast(kFloats, scale));
          }
          hn::Store(values, words, to + part * width + i);
        }
      }
    }
  }
}

void ExpandBlocks(const WeightLayout& layout, const std::byte* stored, size_t count,
                  size_t lookahead, std::byte* weights) {
  const bool bytes = layout.blocks.bits == 8;
  const auto expand = layout.compute == Compute::kFp32
                          ? (bytes ? Expand<int32_t, 8> : Expand<int32_t, 4>)
                          : (bytes ? Expand<int16_t, 8> : Expand<int16_t, 4>);
  expand(layout, stored, count, lookahead, weights);
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {
namespace {

// The step that keeps a column within the bounds of an int16 row. Rounding a scale, and then a
// weight, moves the weight by at most 1.
float Int16Step(const WeightLayout& layout, const int8_t* values, const float* scales) {
  const auto [bits, size] = layout.blocks;
  double square = 0;
  double peak = 0;
  for (size_t block = 0; block < layout.channels / size; ++block, values += size) {
    int64_t sum = 0;
    for (size_t k = 0; k < size; ++k) sum += values[k] * values[k];
    square += static_cast<double>(sum) * scales[block] * scales[block];
    peak = std::max<double>(peak, std::abs(scales[block]) * (1 << (bits - 1)));
  }
  if (!std::isfinite(square)) return NAN;
  return static_cast<float>(std::max(
      {peak / kLargestInt16, std::sqrt(square) / LargestInt16Norm(layout.channels), 1e-30}));
}

// `lanes` is the column's lane in the row of steps, which the weights follow. Returns its step.
template <class Word, size_t kBits>
float StoreColumn(const WeightLayout& layout, const int8_t* values, const float* scales,
                  Word* lanes) {
  constexpr size_t kPerLane = kLaneBytes / sizeof(Word);
  constexpr size_t kParts = 8 * sizeof(Word) / kBits;
  const size_t width = layout.tiles->columns * kPerLane;
  const float step = kPerLane == 1 ? 1 : Int16Step(layout, values, scales);
  for (size_t block = 0; block < layout.channels / layout.blocks.size; ++block) {
    lanes += width;
    if constexpr (kPerLane == 1) {
      *lanes = std::bit_cast<Word>(std::ldexp(scales[block], static_cast<int>(kBits) - 32));
    } else {
      std::fill_n(lanes, kPerLane, std::lrint(scales[block] / step * (1 << (kBits - 1))));
    }
    for (const int8_t* end = values + layout.blocks.size; values != end;
         values += kParts * kPerLane) {
      lanes += width;
      for (size_t i = 0; i < kPerLane; ++i) {
        Word word = 0;
        for (size_t part = 0; part < kParts; ++part) {
          word = word << kBits | (values[part * kPerLane + i] & ((1 << kBits) - 1));
        }
        lanes[i] = word;
      }
    }
  }
  return step;
}

template <class Word, size_t kBits>
void StorePanels(const WeightLayout& layout, const BlockWeights& weights, std::byte* packed) {
  std::vector<int8_t> values(layout.channels);
  const size_t per_panel = layout.tiles->columns;
  for (size_t column = 0; column < layout.columns; ++column) {
    const uint8_t* source = weights.values + column * layout.channels * kBits / 8;
    int8_t* const signed_values = values.data();
    for (size_t k = 0, end = values.size(); k < end; ++k) {
      signed_values[k] = static_cast<int8_t>(ValueAt(source, kBits, k) - (1U << (kBits - 1)));
    }
    std::byte* panel = packed + layout.panel_offset + column / per_panel * layout.panel_bytes;
    std::byte* step = panel + layout.row_bytes + column % per_panel * kLaneBytes;
    *reinterpret_cast<float*>(step) = StoreColumn<Word, kBits>(
        layout, signed_values, weights.scales + column * (layout.channels / layout.blocks.size),
        reinterpret_cast<Word*>(step));
  }
}

void StoreStartingSums(const WeightLayout& layout, std::byte* stored) {
  const size_t width = 2 * layout.tiles->columns;
  thread_local Buffer buffer;
  auto* expanded = buffer.Reserve<int16_t>(layout.depth * width);
  ExpandBlocks(layout, stored + WeightLayout::kHeaderRows * layout.row_bytes,
               layout.channels / layout.blocks.size, 0, reinterpret_cast<std::byte*>(expanded));
  std::array<uint32_t, 2 * kMostTileColumns> terms{};
  for (size_t lane = 0; lane < layout.depth; lane += 2) {
    const int16_t* pair = expanded + lane * width;
    for (size_t i = 0; i < width; ++i) terms[i] += pair[i] * pair[width + i];
  }
  for (size_t c = 0; c < layout.tiles->winograd_columns; ++c) {
    reinterpret_cast<uint32_t*>(stored)[c] = -(terms[2 * c] + terms[2 * c + 1]);
  }
}

}  // namespace

bool CanKeepBlocks(Compute compute, size_t channels, Blocks blocks) {
  return compute != Compute::kInt8 && (blocks.bits == 4 || blocks.bits == 8) && blocks.size > 0 &&
         blocks.size % 8 == 0 && channels % blocks.size == 0 &&
         PaddedChannels(compute, channels) == channels;
}

void PackBlockWeights(const WeightLayout& layout, const BlockWeights& weights, std::byte* packed) {
  std::memset(packed, 0, layout.bytes);
  std::fill_n(reinterpret_cast<float*>(packed), layout.shift_offset / sizeof(float), 1.0f);
  if (weights.bias != nullptr) {
    std::copy_n(weights.bias, layout.columns,
                reinterpret_cast<float*>(packed + layout.bias_offset));
  }
  const bool bytes = layout.blocks.bits == 8;
  const auto store = layout.compute == Compute::kFp32
                         ? (bytes ? StorePanels<uint32_t, 8> : StorePanels<uint32_t, 4>)
                         : (bytes ? StorePanels<uint16_t, 8> : StorePanels<uint16_t, 4>);
  store(layout, weights, packed);
  for (size_t index = 0; index < layout.panels && layout.tiles->winograd_columns > 0; ++index) {
    StoreStartingSums(layout, packed + layout.panel_offset + index * layout.panel_bytes);
  }
}

void ExpandBlocks(const WeightLayout& layout, const std::byte* stored, size_t count,
                  size_t lookahead, std::byte* weights) {
  INGOT_DISPATCH(ExpandBlocks)(layout, stored, count, lookahead, weights);
}

void Dequantize(Blocks blocks, const uint8_t* values, const float* scales, const float* zeros,
                size_t count, float* out) {
  for (size_t first = 0; first < count; first += blocks.size) {
    const float scale = *scales++;
    const float zero = *zeros++;
    for (size_t k = first; k < std::min(count, first + blocks.size); ++k) {
      out[k] =
          (static_cast<float>(static_cast<int>(ValueAt(values, blocks.bits, k))) - zero) * scale;
    }
  }
}

}  // namespace ingot::kernels
#endif
