#pragma once

#include "graph/node.h"
#include "kernels/attention.h"

namespace ingot {

// The attributes of ingot.Attention(queries, keys, values, bias, sinks).
//
// The first three inputs are [batch, length, columns], each with its heads side by side from a
// first column, so one tensor can serve as all three. Keys and values may also lie head by head,
// as a cache holds them: [batch, heads, length, size]. The optional bias broadcasts to
// [batch, heads, queries, keys]. The optional sinks are one more score for each head,
// which has no value. The output is [batch, queries, heads * value_size].
struct AttentionSettings {
  int64_t heads;
  int64_t key_heads;  // Neighbouring query heads share one head of keys and values.
  int64_t key_size;
  int64_t value_size;
  float scale;
  kernels::Band band{};
  bool zero_if_blind = false;
  std::vector<int64_t> first_columns = {0, 0, 0};

  static AttentionSettings From(const Node& node);
  Attributes ToAttributes() const;
};

}  // namespace ingot
