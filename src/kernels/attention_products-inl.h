// The two products of attention, in fp32 and in int16. Highway compiles this once per target.
//
// Queries lie across the lanes of a vector: scores are [key][query] and totals [channel][query].
// The softmax then needs no reduction within a vector. Each class takes keys and values when it is
// made, then for each group of queries Start(), and for each block of keys Score() and Gather().
#if defined(INGOT_KERNELS_ATTENTION_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_KERNELS_ATTENTION_PRODUCTS_INL_H
#undef INGOT_KERNELS_ATTENTION_PRODUCTS_INL_H
#else
#define INGOT_KERNELS_ATTENTION_PRODUCTS_INL_H
#endif

#include <algorithm>
#include <limits>

#include "base/buffer.h"
#include "base/sizes.h"
#include "kernels/attention.h"
#include "kernels/rounding.h"
#include "kernels/simd-inl.h"
#include "kernels/tiles/tile.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

struct Range {
  size_t first;
  size_t count;
};

inline constexpr float kHidden = -std::numeric_limits<float>::infinity();

// Widened to whole multiples of `alignment`.
HWY_INLINE Range KeysSeen(const Heads& head, Range queries, size_t alignment) {
  const size_t end = std::min(
      head.key_count, RoundUp<size_t>(queries.first + queries.count + head.band.after, alignment));
  const size_t first =
      std::min(end, (queries.first - std::min<size_t>(queries.first, head.band.before)) /
                        alignment * alignment);
  return {first, end - first};
}

class FloatProducts {
 public:
  // A tile is kTileRows by up to 3 vectors, which with its operands fills 28 of 32 registers, or
  // all of 16. The scores of kKeyBlock keys take half of the L1 cache.
  static constexpr size_t kTileRows = HWY_REGISTERS >= 32 ? 8 : 4;
  static constexpr size_t kKeyBlock = 96;
  static constexpr size_t kKeyAlignment = 1;

  FloatProducts(const Heads& heads, Range keys)
      : first_key_(keys.first),
        key_size_(heads.key_size),
        value_stride_(RoundUp(heads.value_size, kTileRows)) {
    thread_local Buffer key_buffer;
    thread_local Buffer value_buffer;
    keys_ = Compact(heads.keys, keys, key_size_, key_size_, key_buffer);
    values_ = Compact(heads.values, keys, heads.value_size, value_stride_, value_buffer);
  }

  template <size_t kVectors>
  void Start(const float* queries) {
    queries_ = queries;
  }

  template <size_t kVectors>
  HWY_INLINE void Score(Range keys, float* scores) const {
    for (size_t k = 0; k < keys.count; k += kTileRows) {
      Floats sums[kTileRows][kVectors];
#pragma GCC unroll 24
      for (size_t i = 0; i < kTileRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
      Accumulate(keys_ + (keys.first - first_key_ + k) * key_size_, key_size_, 1, queries_,
                 key_size_, sums, scores + k * kVectors * kLanes);
    }
  }

  template <size_t kVectors>
  HWY_INLINE void Gather(Range keys, float* weights, const Floats (&decay)[kVectors],
                         float* totals) const {
    for (size_t d = 0; d < value_stride_; d += kTileRows, totals += kTileRows * kVectors * kLanes) {
      Floats sums[kTileRows][kVectors];
#pragma GCC unroll 24
      for (size_t i = 0; i < kTileRows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] = Load(totals + i * kLanes) * decay[i % kVectors];
      }
      Accumulate(values_ + (keys.first - first_key_) * value_stride_ + d, 1, value_stride_, weights,
                 keys.count, sums, totals);
    }
  }

 private:
  // A head's rows are far apart in a model's activations, where they would share a few cache sets.
  static const float* Compact(StridedRows from, Range rows, size_t size, size_t stride,
                              Buffer& buffer) {
    float* to = buffer.Reserve<float>((rows.count + kTileRows) * stride + kLanes);
    for (size_t r = 0; r < rows.count; ++r) {
      ForEachVector(size, [&](size_t i, size_t lanes) HWY_ATTR {
        Store(Load(from.data + (rows.first + r) * from.stride + i, lanes), to + r * stride + i);
      });
    }
    std::fill_n(to + rows.count * stride, kTileRows * stride, 0.0f);
    return to;
  }

  // out[r] = sums[r] + a[r * row_stride + k * step_stride] * b[k], over the steps k.
  template <size_t kVectors>
  static HWY_INLINE void Accumulate(const float* a, size_t row_stride, size_t step_stride,
                                    const float* b, size_t steps,
                                    Floats (&sums)[kTileRows][kVectors], float* out) {
    for (size_t k = 0; k < steps; ++k, a += step_stride, b += kVectors * kLanes) {
      Floats lanes[kVectors];
      for (size_t v = 0; v < kVectors; ++v) lanes[v] = Load(b + v * kLanes);
#pragma GCC unroll 8
      for (size_t r = 0; r < kTileRows; ++r) {
        const Floats factor = Splat(a[r * row_stride]);
        for (size_t v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, lanes[v], sums[r][v]);
      }
    }
#pragma GCC unroll 24
    for (size_t i = 0; i < kTileRows * kVectors; ++i)
      Store(sums[i / kVectors][i % kVectors], out + i * kLanes);
  }

  size_t first_key_;
  size_t key_size_;
  size_t value_stride_;
  const float* keys_;
  const float* values_;
  const float* queries_ = nullptr;
};

// On the matrix tiles: keys, and each channel of a block of values, are rounded rows; queries and
// weights are panels.
class Int16Products {
 public:
  static constexpr size_t kKeyBlock = 64;
  static constexpr size_t kKeyAlignment = kKeyBlock;

  Int16Products(const Heads& heads, Range keys)
      : tiles_(ActiveTiles(Compute::kInt16)),
        first_key_(keys.first),
        key_size_(heads.key_size),
        value_size_(heads.value_size),
        key_depth_(PaddedChannels(Compute::kInt16, key_size_) / 2) {
    thread_local Buffer rows_buffer;
    thread_local Buffer panel_buffer;
    thread_local Buffer float_buffer;
    const size_t key_bytes = keys.count * StrideOf(key_depth_);
    const size_t blocks = DivideUp(keys.count, kKeyBlock);
    keys_ = rows_buffer.Reserve(key_bytes + blocks * value_size_ * StrideOf(kValueDepth));
    values_ = keys_ + key_bytes;
    query_panel_ = panel_buffer.Reserve<int32_t>((key_depth_ + kValueDepth + 2) * kWidth);
    weight_panel_ = query_panel_ + (key_depth_ + 1) * kWidth;

    const size_t longest = std::max(2 * key_depth_, kKeyBlock);
    float* ones = float_buffer.Reserve<float>(2 * longest + value_size_ * kKeyBlock);
    float* zeros = std::fill_n(ones, longest, 1.0f);
    float* channels = std::fill_n(zeros, longest, 0.0f);
    {
      Rounder rounder({Compute::kInt16, 2 * key_depth_, ones, zeros, false});
      for (size_t k = 0; k < keys.count; ++k) {
        rounder.Add({{heads.keys.data + (keys.first + k) * heads.keys.stride, key_size_},
                     0,
                     keys_ + k * StrideOf(key_depth_)});
      }
    }
    for (size_t block = 0; block < blocks; ++block) {
      const size_t count = std::min(kKeyBlock, keys.count - block * kKeyBlock);
      if (count < kKeyBlock) std::fill_n(channels, value_size_ * kKeyBlock, 0.0f);
      ForEachColumnVector(
          heads.values.data + (keys.first + block * kKeyBlock) * heads.values.stride,
          heads.values.stride, count, value_size_,
          [&](size_t d, size_t k, Floats x) HWY_ATTR { Store(x, channels + d * kKeyBlock + k); });
      Rounder rounder({Compute::kInt16, kKeyBlock, ones, zeros, false});
      for (size_t d = 0; d < value_size_; ++d) {
        rounder.Add({{channels + d * kKeyBlock, kKeyBlock},
                     0,
                     values_ + (block * value_size_ + d) * StrideOf(kValueDepth)});
      }
    }
  }

  template <size_t kVectors>
  HWY_INLINE void Start(float* queries) {
    RoundColumns<kVectors>(queries, key_size_, key_depth_, query_panel_, query_steps_);
  }

  template <size_t kVectors>
  HWY_INLINE void Score(Range keys, float* scores) const {
    const std::byte* rows = keys_ + (keys.first - first_key_) * StrideOf(key_depth_);
    MultiplyRows<kVectors>(rows, keys.count, key_size_, key_depth_, query_panel_,
                           [&](size_t k, size_t v, Floats sum) HWY_ATTR {
                             Store(sum * query_steps_[v], scores + (k * kVectors + v) * kLanes);
                           });
  }

  template <size_t kVectors>
  HWY_INLINE void Gather(Range keys, float* weights, const Floats (&decay)[kVectors],
                         float* totals) const {
    Floats steps[kVectors];
    RoundColumns<kVectors>(weights, keys.count, kValueDepth, weight_panel_, steps);
    const std::byte* rows =
        values_ + (keys.first - first_key_) / kKeyBlock * value_size_ * StrideOf(kValueDepth);
    MultiplyRows<kVectors>(rows, value_size_, keys.count, kValueDepth, weight_panel_,
                           [&](size_t d, size_t v, Floats sum) HWY_ATTR {
                             float* total = totals + (d * kVectors + v) * kLanes;
                             Store(hn::MulAdd(sum, steps[v], Load(total) * decay[v]), total);
                           });
  }

 private:
  static constexpr size_t kWidth = kTileVectors * kLanes;
  static constexpr size_t kValueDepth = kKeyBlock / 2;

  static constexpr size_t StrideOf(size_t depth) { return depth * kLaneBytes + kCacheLine; }

  // The lanes that hold `count` values. Winograd's identity takes them in pairs.
  static constexpr size_t UsedDepth(size_t count) { return RoundUp(count, 4) / 2; }

  // As a Rounder does a row, rounds each column of `count` rows, after padding them with zeros.
  template <size_t kVectors>
  HWY_INLINE void RoundColumns(float* rows, size_t count, size_t depth, int32_t* panel,
                               Floats* steps) const {
    constexpr size_t kUsed = kVectors * kLanes;
    const hn::ScalableTag<int16_t> shorts;
    std::fill(rows + count * kUsed, rows + 2 * UsedDepth(count) * kUsed, 0.0f);
    Floats peaks[kVectors];
    Floats squares[kVectors];
    for (size_t v = 0; v < kVectors; ++v) peaks[v] = squares[v] = Splat(0);
    for (size_t r = 0; r < count; ++r) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        const Floats x = Load(rows + r * kUsed + v * kLanes);
        peaks[v] = hn::Max(peaks[v], hn::Abs(x));
        squares[v] = hn::MulAdd(x, x, squares[v]);
      }
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      steps[v] = Int16Steps(peaks[v], squares[v], 2 * depth);
      const Floats inverse = Splat(1) / steps[v];
      const auto pair = [&](size_t lane) HWY_ATTR {
        const float* x = rows + 2 * lane * kUsed + v * kLanes;
        const Ints second = hn::ShiftLeft<16>(RoundedBits(Load(x + kUsed), inverse));
        const auto both = hn::OddEven(hn::BitCast(shorts, second),
                                      hn::BitCast(shorts, RoundedBits(Load(x), inverse)));
        hn::Store(hn::BitCast(kInts, both), kInts, panel + (lane + 1) * kWidth + v * kLanes);
        return both;
      };
      Ints start = hn::Zero(kInts);
      for (size_t lane = 0; lane < UsedDepth(count); lane += 2)
        start -= hn::WidenMulPairwiseAdd(kInts, pair(lane), pair(lane + 1));
      hn::Store(v * kLanes < tiles_.winograd_columns ? start : hn::Zero(kInts), kInts,
                panel + v * kLanes);
    }
  }

  // Calls take(row, vector, sums), with the sums already times the row's step. Each row has
  // `length` values, and room for `depth` lanes.
  template <size_t kVectors, class Take>
  HWY_INLINE void MultiplyRows(const std::byte* rows, size_t count, size_t length, size_t depth,
                               const int32_t* panel, const Take& take) const {
    alignas(kCacheLine) int32_t sums[kMostTileRows * kWidth];
    const size_t stride = StrideOf(depth);
    const auto* start = reinterpret_cast<const std::byte*>(panel);
    TileOperands tile{
        rows, stride, start + kWidth * kLaneBytes, UsedDepth(length), start, nullptr, sums,
        rows, 0};
    for (size_t first = 0, height = 0; first < count; first += height) {
      height = std::min(tiles_.rows, count - first);
      tile.rows = rows + first * stride;
      tile.row_terms = tile.rows + depth * kLaneBytes;
      tiles_.For(kVectors * kLanes)[height - 1](tile);
      for (size_t r = 0; r < height; ++r) {
        const auto* trailer = reinterpret_cast<const RowTrailer*>(tile.row_terms + r * stride);
        const Floats step = Splat(trailer->step);
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v) {
          take(first + r, v,
               hn::ConvertTo(kFloats, hn::Load(kInts, sums + r * kWidth + v * kLanes)) * step);
        }
      }
    }
  }

  const TileSet& tiles_;
  size_t first_key_;
  size_t key_size_;
  size_t value_size_;
  size_t key_depth_;
  std::byte* keys_;
  std::byte* values_;
  int32_t* query_panel_;
  int32_t* weight_panel_;
  Floats query_steps_[kTileVectors];
};

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
