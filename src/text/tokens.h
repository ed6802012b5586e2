#pragma once

#include <cstdint>
#include <vector>

namespace ingot {

// Half-open.
struct ByteRange {
  uint32_t start;
  uint32_t end;
};

// One text's tokens, without those that a template adds.
struct Tokens {
  std::vector<int32_t> ids;
  // These two are filled only on request.
  std::vector<ByteRange> offsets;  // In the original text.
  std::vector<int32_t> words;      // Tokens of one pre-token share a number.
};

}  // namespace ingot
