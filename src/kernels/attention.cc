#include "kernels/attention.h"

#include <algorithm>
#include <limits>

#include "base/buffer.h"
#include "base/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// Queries lie across the lanes of a vector. The softmax then needs no reduction within a vector,
// and keys and values are read as they are, one broadcast at a time.
//
// A tile is kTileRows by up to 3 vectors, which with its operands fills 28 of 32 registers, or all
// of 16. The scores of kKeyBlock keys take half of the L1 cache.
constexpr size_t kTileRows = HWY_REGISTERS >= 32 ? 8 : 4;
constexpr size_t kMostVectors = 3;
constexpr size_t kKeyBlock = 96;
constexpr float kHidden = -std::numeric_limits<float>::infinity();

struct Scratch {
  float* keys;     // [padded keys][key_size]
  float* values;   // [padded keys][value_stride]
  float* queries;  // [key_size][lanes]
  float* scores;   // [kKeyBlock][lanes]
  float* totals;   // [value_stride][lanes]
  size_t value_stride;
  size_t first_key;  // Of those that `keys` and `values` hold.
};

// sums[r] += a[r * row_stride + k * step_stride] * b[k], over the steps k.
template <size_t kVectors>
HWY_INLINE void Accumulate(const float* a, size_t row_stride, size_t step_stride, const float* b,
                           size_t steps, Floats (&sums)[kTileRows][kVectors]) {
  for (size_t k = 0; k < steps; ++k, a += step_stride, b += kVectors * kLanes) {
    Floats lanes[kVectors];
    for (size_t v = 0; v < kVectors; ++v) lanes[v] = Load(b + v * kLanes);
#pragma GCC unroll 8
    for (size_t r = 0; r < kTileRows; ++r) {
      const Floats factor = Splat(a[r * row_stride]);
      for (size_t v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, lanes[v], sums[r][v]);
    }
  }
}

template <size_t kVectors>
HWY_INLINE void StoreTile(const Floats (&sums)[kTileRows][kVectors], float* to) {
#pragma GCC unroll 8
  for (size_t r = 0; r < kTileRows; ++r) {
    for (size_t v = 0; v < kVectors; ++v) Store(sums[r][v], to + (r * kVectors + v) * kLanes);
  }
}

struct Range {
  size_t first;
  size_t count;
};

Range KeysSeen(const Head& head, Range queries) {
  const size_t end =
      std::min<size_t>(head.key_count, queries.first + queries.count + head.band.after);
  const size_t first =
      std::min(end, queries.first - std::min<size_t>(queries.first, head.band.before));
  return {first, end - first};
}

// Adds the bias to a block of scores, and hides the keys outside the band.
void Mask(const Head& head, Range queries, Range keys, size_t width, float* scores) {
  if (head.bias.data != nullptr && head.bias.stride == 0) {
    for (size_t k = 0; k < keys.count; ++k) {
      const Floats bias = Splat(head.bias.data[keys.first + k]);
      for (size_t i = k * width; i < (k + 1) * width; i += kLanes) {
        Store(Load(scores + i) + bias, scores + i);
      }
    }
  } else if (head.bias.data != nullptr) {
    ForEachColumnVector(head.bias.data + queries.first * head.bias.stride + keys.first,
                        head.bias.stride, queries.count, keys.count,
                        [&](size_t k, size_t q, Floats bias) HWY_ATTR {
                          Store(Load(scores + k * width + q) + bias, scores + k * width + q);
                        });
  }

  const auto lag = static_cast<int64_t>(queries.first - keys.first);
  if (lag + static_cast<int64_t>(queries.count) - 1 <= head.band.before &&
      static_cast<int64_t>(keys.count) - 1 - lag <= head.band.after) {
    return;
  }
  const Ints most = hn::Set(kInts, static_cast<int32_t>(head.band.before));
  const Ints least = hn::Set(kInts, static_cast<int32_t>(-head.band.after));
  for (size_t k = 0; k < keys.count; ++k) {
    for (size_t q = 0; q < width; q += kLanes) {
      const Ints distance = hn::Iota(kInts, static_cast<int32_t>(lag + q - k));
      const auto outside = hn::RebindMask(kFloats, hn::Or(distance > most, distance < least));
      float* at = scores + k * width + q;
      Store(hn::IfThenElse(outside, Splat(kHidden), Load(at)), at);
    }
  }
}

// The softmax of the keys so far, for each query: weights are relative to its largest score.
template <size_t kVectors>
struct RunningSoftmax {
  Floats largest[kVectors];
  Floats sum[kVectors];
  Floats decay[kVectors];  // What the last block did to all earlier weights.

  // Starting from a finite score keeps a block of hidden keys from giving infinity minus infinity.
  explicit RunningSoftmax(float sink) {
    for (size_t v = 0; v < kVectors; ++v) {
      largest[v] = Splat(std::max(sink, std::numeric_limits<float>::lowest()));
      sum[v] = decay[v] = Splat(sink == kHidden ? 0 : 1);
    }
  }

  // Replaces a block of scores by their weights.
  HWY_INLINE void Weigh(float* scores, size_t keys) {
    Floats top[kVectors];
    for (size_t v = 0; v < kVectors; ++v) top[v] = largest[v];
    for (size_t k = 0; k < keys; ++k) {
      for (size_t v = 0; v < kVectors; ++v) {
        top[v] = hn::Max(top[v], Load(scores + (k * kVectors + v) * kLanes));
      }
    }
    Floats total[kVectors];
    for (size_t v = 0; v < kVectors; ++v) {
      decay[v] = ExpOfNegative(largest[v] - top[v]);
      total[v] = sum[v] * decay[v];
      largest[v] = top[v];
    }
    for (size_t k = 0; k < keys; ++k) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v, scores += kLanes) {
        const Floats weight = ExpOfNegative(Load(scores) - top[v]);
        total[v] += weight;
        Store(weight, scores);
      }
    }
    for (size_t v = 0; v < kVectors; ++v) sum[v] = total[v];
  }
};

template <size_t kVectors>
HWY_NOINLINE void AttendQueries(const Head& head, const Scratch scratch, Range queries) {
  constexpr size_t kWidth = kVectors * kLanes;
  const Floats scale = Splat(head.scale);
  ForEachColumnVector(head.queries.data + queries.first * head.queries.stride, head.queries.stride,
                      queries.count, head.key_size, [&](size_t d, size_t q, Floats x) HWY_ATTR {
                        Store(x * scale, scratch.queries + d * kWidth + q);
                      });
  std::fill_n(scratch.totals, scratch.value_stride * kWidth, 0.0f);

  const Range seen = KeysSeen(head, queries);
  RunningSoftmax<kVectors> softmax(head.sink);
  for (size_t done = 0; done < seen.count; done += kKeyBlock) {
    const Range keys{seen.first + done, std::min(kKeyBlock, seen.count - done)};
    const size_t first = keys.first - scratch.first_key;
    for (size_t k = 0; k < keys.count; k += kTileRows) {
      Floats sums[kTileRows][kVectors];
#pragma GCC unroll 24
      for (size_t i = 0; i < kTileRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
      Accumulate(scratch.keys + (first + k) * head.key_size, head.key_size, 1, scratch.queries,
                 head.key_size, sums);
      StoreTile(sums, scratch.scores + k * kWidth);
    }
    Mask(head, queries, keys, kWidth, scratch.scores);
    softmax.Weigh(scratch.scores, keys.count);
    for (size_t d = 0; d < scratch.value_stride; d += kTileRows) {
      float* totals = scratch.totals + d * kWidth;
      Floats sums[kTileRows][kVectors];
#pragma GCC unroll 24
      for (size_t i = 0; i < kTileRows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] = Load(totals + i * kLanes) * softmax.decay[i % kVectors];
      }
      Accumulate(scratch.values + first * scratch.value_stride + d, 1, scratch.value_stride,
                 scratch.scores, keys.count, sums);
      StoreTile(sums, totals);
    }
  }

  for (size_t v = 0; v < kVectors; ++v) {
    Floats inverse = Splat(1) / softmax.sum[v];
    if (head.zero_if_blind) inverse = hn::IfThenZeroElse(softmax.sum[v] == Splat(0), inverse);
    for (size_t d = 0; d < head.value_size; ++d) {
      float* total = scratch.totals + d * kWidth + v * kLanes;
      Store(Load(total) * inverse, total);
    }
  }
  float* const out = head.out + queries.first * head.out_stride;
  const size_t out_stride = head.out_stride;
  const size_t value_size = head.value_size;
  ForEachColumnVector(scratch.totals, kWidth, value_size, queries.count,
                      [&](size_t q, size_t d, Floats y)
                          HWY_ATTR { Store(y, out + q * out_stride + d, value_size - d); });
}

// A head's rows are far apart in a model's activations, where they would share a few cache sets.
void Compact(StridedRows from, Range range, size_t size, size_t stride, float* to) {
  const auto [first, rows] = range;
  for (size_t r = 0; r < rows; ++r) {
    ForEachVector(size, [&](size_t i, size_t lanes) HWY_ATTR {
      Store(Load(from.data + (first + r) * from.stride + i, lanes), to + r * stride + i);
    });
  }
  std::fill_n(to + rows * stride, kTileRows * stride, 0.0f);
}

void Attend(const Head& head) {
  constexpr size_t kMostQueries = kMostVectors * kLanes;
  const Range keys = KeysSeen(head, {head.first_query, head.end_query - head.first_query});
  const size_t value_stride = RoundUp(head.value_size, kTileRows);
  const size_t key_floats = RoundUp((keys.count + kTileRows) * head.key_size + kLanes, kLanes);
  const size_t value_floats = RoundUp((keys.count + kTileRows) * value_stride + kLanes, kLanes);
  thread_local Buffer buffer;
  Scratch scratch{};
  scratch.keys = buffer.Reserve<float>(key_floats + value_floats +
                                       (head.key_size + kKeyBlock + value_stride) * kMostQueries);
  scratch.values = scratch.keys + key_floats;
  scratch.queries = scratch.values + value_floats;
  scratch.scores = scratch.queries + head.key_size * kMostQueries;
  scratch.totals = scratch.scores + kKeyBlock * kMostQueries;
  scratch.value_stride = value_stride;
  scratch.first_key = keys.first;
  Compact(head.keys, keys, head.key_size, head.key_size, scratch.keys);
  Compact(head.values, keys, head.value_size, value_stride, scratch.values);

  for (size_t first = head.first_query; first < head.end_query;) {
    // Two tiles of two vectors are faster than one of three and one of one.
    const size_t left = DivideUp(head.end_query - first, kLanes);
    const size_t vectors = left == 4 ? 2 : std::min(left, kMostVectors);
    const Range queries{first, std::min(vectors * kLanes, head.end_query - first)};
    const auto attend = vectors == 1   ? &AttendQueries<1>
                        : vectors == 2 ? &AttendQueries<2>
                                       : &AttendQueries<3>;
    attend(head, scratch, queries);
    first += queries.count;
  }
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void Attend(const Head& head) { INGOT_DISPATCH(Attend)(head); }

}  // namespace ingot::kernels
#endif
