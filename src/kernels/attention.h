#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::kernels {

struct StridedRows {
  const float* data = nullptr;
  size_t stride = 0;
};

// The keys that query i sees: from i - before to i + after.
struct Band {
  static constexpr int64_t kUnlimited = int64_t{1} << 30;
  int64_t before = kUnlimited;
  int64_t after = kUnlimited;
};

// out = softmax(scale * queries * keys' + bias) * values, for heads of one sequence that share
// their keys and values. In `queries` and `out` they lie side by side.
struct Heads {
  size_t count = 1;
  StridedRows queries;
  StridedRows keys;
  StridedRows values;
  // A row per query, or null. With stride 0, all queries share one row.
  StridedRows bias;
  size_t bias_head_stride = 0;
  // For each head, one more score in every softmax, which has no value; or null.
  const float* sinks = nullptr;
  float* out;
  size_t out_stride;
  // The queries to work on. All rows above count from the sequence's start.
  size_t first_query;
  size_t end_query;
  size_t key_count;
  size_t key_size;
  size_t value_size;
  float scale;
  Band band;
  // A query whose scores are all minus infinity gives zeros instead of NaN.
  bool zero_if_blind = false;
  // Lets both products be in int16, which they are where there are enough queries to gain by it.
  bool may_round = false;
};

// Takes memory in proportion to the keys, never to the scores.
void Attend(const Heads& heads);

}  // namespace ingot::kernels
