#include "kernels/attention.h"

#include <algorithm>
#include <limits>

#include "base/buffer.h"
#include "base/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/attention_products-inl.h"
#include "kernels/attention_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// Adds the bias to a block of scores, and hides the keys outside the band.
void Mask(const Heads& head, Range queries, Range keys, size_t width, float* scores) {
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

// For the first of the heads.
template <size_t kVectors, class Products>
HWY_NOINLINE void AttendQueries(const Heads& head, Products& products, Range queries) {
  constexpr size_t kWidth = kVectors * kLanes;
  constexpr size_t kPadding = 32;  // Rows, as either kind of product wants them.
  const size_t query_floats = RoundUp(head.key_size, kPadding) * kWidth;
  const size_t total_floats = RoundUp(head.value_size, kPadding) * kWidth;
  thread_local Buffer buffer;
  float* const scores =
      buffer.Reserve<float>(Products::kKeyBlock * kWidth + query_floats + total_floats);
  float* const columns = scores + Products::kKeyBlock * kWidth;
  float* const totals = columns + query_floats;

  const Floats scale = Splat(head.scale);
  ForEachColumnVector(head.queries.data + queries.first * head.queries.stride, head.queries.stride,
                      queries.count, head.key_size, [&](size_t d, size_t q, Floats x) HWY_ATTR {
                        Store(x * scale, columns + d * kWidth + q);
                      });
  for (size_t q = RoundUp(queries.count, kLanes); q < kWidth; q += kLanes) {
    for (size_t d = 0; d < head.key_size; ++d) Store(Splat(0), columns + d * kWidth + q);
  }
  std::fill_n(totals, total_floats, 0.0f);
  products.template Start<kVectors>(columns);

  const Range seen = KeysSeen(head, queries, Products::kKeyAlignment);
  RunningSoftmax<kVectors> softmax(head.sinks != nullptr ? *head.sinks : kHidden);
  for (size_t done = 0; done < seen.count; done += Products::kKeyBlock) {
    const Range keys{seen.first + done, std::min(Products::kKeyBlock, seen.count - done)};
    products.template Score<kVectors>(keys, scores);
    Mask(head, queries, keys, kWidth, scores);
    softmax.Weigh(scores, keys.count);
    products.Gather(keys, scores, softmax.decay, totals);
  }

  for (size_t v = 0; v < kVectors; ++v) {
    Floats inverse = Splat(1) / softmax.sum[v];
    if (head.zero_if_blind) inverse = hn::IfThenZeroElse(softmax.sum[v] == Splat(0), inverse);
    for (size_t d = 0; d < head.value_size; ++d) {
      float* total = totals + d * kWidth + v * kLanes;
      Store(Load(total) * inverse, total);
    }
  }
  float* const out = head.out + queries.first * head.out_stride;
  const size_t out_stride = head.out_stride;
  const size_t value_size = head.value_size;
  ForEachColumnVector(totals, kWidth, value_size, queries.count,
                      [&](size_t q, size_t d, Floats y)
                          HWY_ATTR { Store(y, out + q * out_stride + d, value_size - d); });
}

// Returns how many of the queries it took.
size_t AttendSome(const Heads& head, FloatProducts& products, Range queries) {
  // Two tiles of two vectors are faster than one of three and one of one.
  const size_t left = DivideUp(queries.count, kLanes);
  const size_t vectors = left == 4 ? 2 : std::min<size_t>(left, 3);
  queries.count = std::min(queries.count, vectors * kLanes);
  const auto attend = vectors == 1   ? &AttendQueries<1, FloatProducts>
                      : vectors == 2 ? &AttendQueries<2, FloatProducts>
                                     : &AttendQueries<3, FloatProducts>;
  attend(head, products, queries);
  return queries.count;
}

size_t AttendSome(const Heads& head, Int16Products& products, Range queries) {
  queries.count = std::min(queries.count, kTileVectors * kLanes);
  const size_t vectors = DivideUp(queries.count, kLanes);
  constexpr std::array kByVectors{&AttendQueries<1, Int16Products>,
                                  &AttendQueries<2, Int16Products>,
                                  &AttendQueries<std::min<size_t>(3, kTileVectors), Int16Products>,
                                  &AttendQueries<kTileVectors, Int16Products>};
  kByVectors[vectors - 1](head, products, queries);
  return queries.count;
}

template <class Body>
void ForEachHead(Heads head, const Body& body) {
  for (size_t index = 0; index < head.count; ++index) {
    body(head);
    head.queries.data += head.key_size;
    head.out += head.value_size;
    if (head.bias.data != nullptr) head.bias.data += head.bias_head_stride;
    if (head.sinks != nullptr) ++head.sinks;
  }
}

template <class Products>
void AttendWith(const Heads& heads) {
  Products products(heads, KeysSeen(heads, {heads.first_query, heads.end_query - heads.first_query},
                                    Products::kKeyAlignment));
  ForEachHead(heads, [&](const Heads& head) HWY_ATTR {
    for (size_t first = head.first_query; first < head.end_query;)
      first += AttendSome(head, products, {first, head.end_query - first});
  });
}

// Padding at the end gets weights of exactly 0, as long as every query sees the first key.
size_t KeysBeforePadding(const Heads& heads) {
  constexpr float kHiding = -1e30f;
  const float* const bias = heads.bias.data;
  size_t count = heads.key_count;
  if (bias == nullptr || heads.bias.stride != 0 || heads.bias_head_stride != 0 || count == 0 ||
      heads.band.before != Band::kUnlimited || bias[0] != 0) {
    return count;
  }
  while (bias[count - 1] < kHiding) --count;
  return count;
}

void Attend(Heads heads) {
  heads.key_count = KeysBeforePadding(heads);
  const size_t queries = heads.end_query - heads.first_query;
  if (queries <= kLanes / 4 || std::max(queries, heads.key_count) <= kLanes / 2)
    return ForEachHead(heads, AttendRows);
  // With fewer, rounding the keys and padding the last tile cost more than int16 saves.
  constexpr size_t kLeastQueriesToRound = 96;
  const bool rounds = heads.may_round && queries >= kLeastQueriesToRound;
  rounds ? AttendWith<Int16Products>(heads) : AttendWith<FloatProducts>(heads);
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void Attend(const Heads& heads) { INGOT_DISPATCH(Attend)(heads); }

}  // namespace ingot::kernels
#endif
