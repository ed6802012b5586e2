#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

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

// out = softmax(scale * queries * keys' + bias) * values, for one head of one sequence.
struct Head {
  StridedRows queries;
  StridedRows keys;
  StridedRows values;
  // A row per query, or null. With stride 0, all queries share one row.
  StridedRows bias;
  float* out;
  size_t out_stride;
  // The queries to work on. All rows above, and those of `out`, count from the sequence's start.
  size_t first_query;
  size_t end_query;
  size_t key_count;
  size_t key_size;
  size_t value_size;
  float scale;
  Band band;
  // A query whose scores are all minus infinity gives zeros instead of NaN.
  bool zero_if_blind;
  // One more score in every softmax, which has no value.
  float sink = -std::numeric_limits<float>::infinity();
};

// Takes memory in proportion to the keys, never to the scores.
void Attend(const Head& head);

}  // namespace ingot::kernels
