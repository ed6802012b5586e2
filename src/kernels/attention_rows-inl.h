// Attention for queries too few to fill the lanes of a vector, such as the one token that follows a
// cache. Keys lie across the lanes instead, and nothing is copied. Highway compiles this once per
// target.
#if defined(INGOT_KERNELS_ATTENTION_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_KERNELS_ATTENTION_ROWS_INL_H
#undef INGOT_KERNELS_ATTENTION_ROWS_INL_H
#else
#define INGOT_KERNELS_ATTENTION_ROWS_INL_H
#endif

#include "kernels/attention_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// Writes whole vectors of scores, in which the lanes past the last key are hidden.
HWY_INLINE void ScoreRow(const Heads& head, size_t query, Range keys, float* scores) {
  const float* const row = head.queries.data + query * head.queries.stride;
  const size_t stride = head.keys.stride;
  ForEachVector(keys.count, [&](size_t done, size_t count) HWY_ATTR {
    const float* const first = head.keys.data + (keys.first + done) * stride;
    Floats sums[kLanes];
#pragma GCC unroll 16
    for (Floats& sum : sums) sum = Splat(0);
    ForEachVector(head.key_size, [&](size_t d, size_t lanes) HWY_ATTR {
      const Floats x = Load(row + d, lanes) * Splat(head.scale);
#pragma GCC unroll 16
      for (size_t k = 0; k < kLanes; ++k) {
        if (k < count) sums[k] = hn::MulAdd(x, Load(first + k * stride + d, lanes), sums[k]);
      }
    });
    Floats score = ReduceEach(kFloats, sums, [](Floats a, Floats b) HWY_ATTR { return a + b; });
    if (head.bias.data != nullptr)
      score += Load(head.bias.data + query * head.bias.stride + keys.first + done, count);
    Store(hn::IfThenElse(hn::FirstN(kFloats, count), score, Splat(kHidden)), scores + done);
  });
}

// Replaces the scores by their weights, and returns what makes those sum to 1.
HWY_INLINE float WeighRow(const Heads& head, size_t keys, float* scores) {
  const Floats sink = Splat(head.sinks != nullptr ? *head.sinks : kHidden);
  Floats top = hn::Max(sink, Splat(std::numeric_limits<float>::lowest()));
  for (size_t k = 0; k < keys; k += kLanes) top = hn::Max(top, Load(scores + k));
  top = hn::MaxOfLanes(kFloats, top);
  Floats sum = Splat(0);
  if (head.sinks != nullptr)
    sum = hn::IfThenElseZero(hn::FirstN(kFloats, 1), ExpOfNegative(sink - top));
  for (size_t k = 0; k < keys; k += kLanes) {
    const Floats weight = ExpOfNegative(Load(scores + k) - top);
    Store(weight, scores + k);
    sum += weight;
  }
  const float total = hn::ReduceSum(kFloats, sum);
  return total == 0 && head.zero_if_blind ? 0 : 1 / total;
}

// For kVectors of the channels from `d` on. Even and odd keys have sums of their own.
template <size_t kVectors>
HWY_INLINE void GatherRow(const Heads& head, Range keys, const float* weights, float inverse,
                          size_t d, size_t lanes, float* out) {
  const size_t stride = head.values.stride;
  const float* const values = head.values.data + keys.first * stride + d;
  Floats sums[2][kVectors];
  for (size_t v = 0; v < kVectors; ++v) sums[0][v] = sums[1][v] = Splat(0);
  const auto add = [&](size_t k, Floats(&to)[kVectors]) HWY_ATTR {
    for (size_t v = 0; v < kVectors; ++v)
      to[v] = hn::MulAdd(Splat(weights[k]), Load(values + k * stride + v * kLanes, lanes), to[v]);
  };
  for (size_t k = 0; k + 1 < keys.count; k += 2) {
    add(k, sums[0]);
    add(k + 1, sums[1]);
  }
  if (keys.count % 2 != 0) add(keys.count - 1, sums[0]);
  for (size_t v = 0; v < kVectors; ++v)
    Store((sums[0][v] + sums[1][v]) * Splat(inverse), out + d + v * kLanes, lanes);
}

// For the first of the heads, and at most kLanes queries. Each stage takes all of them, so that
// their waits overlap.
HWY_NOINLINE HWY_FLATTEN void AttendRows(const Heads head) {
  const size_t first = head.first_query;
  const size_t count = head.end_query - first;
  const size_t stride = RoundUp(KeysSeen(head, {first, count}, 1).count, kLanes);
  thread_local Buffer buffer;
  float* const scores = buffer.Reserve<float>(count * stride);
  Range keys[kLanes];
  float inverses[kLanes];
  for (size_t q = 0; q < count; ++q) {
    keys[q] = KeysSeen(head, {first + q, 1}, 1);
    ScoreRow(head, first + q, keys[q], scores + q * stride);
  }
  for (size_t q = 0; q < count; ++q)
    inverses[q] = WeighRow(head, keys[q].count, scores + q * stride);
  for (size_t q = 0; q < count; ++q) {
    float* const out = head.out + (first + q) * head.out_stride;
    const float* const weights = scores + q * stride;
    size_t d = 0;
    for (; d + 4 * kLanes <= head.value_size; d += 4 * kLanes)
      GatherRow<4>(head, keys[q], weights, inverses[q], d, kLanes, out);
    for (; d + 2 * kLanes <= head.value_size; d += 2 * kLanes)
      GatherRow<2>(head, keys[q], weights, inverses[q], d, kLanes, out);
    for (; d < head.value_size; d += kLanes)
      GatherRow<1>(head, keys[q], weights, inverses[q], d, head.value_size - d, out);
  }
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
