#pragma once

// Walks over arrays with strides, on which broadcasting and all data movement rest.

#include <array>

#include "ops/operator.h"

namespace ingot {

// Elements that one thread should at least get, of work as cheap as a copy.
inline constexpr size_t kElementGrain = size_t{1} << 14;

// In elements.
Sizes DenseStrides(const Sizes& sizes);
// The strides that read `operand` as if it were stretched to `rank` axes.
Sizes BroadcastStrides(const Operand& operand, size_t rank);

inline constexpr size_t kMostStrided = 8;

// Consecutive positions of a dense walk, and where they lie in other arrays.
struct Stretch {
  int64_t position;
  int64_t length;
  std::array<int64_t, kMostStrided> offsets;
  std::array<int64_t, kMostStrided> steps;
};

// Covers all positions of `sizes` with stretches that are as long as the strides allow.
void ForEachStretch(Threads& threads, const Sizes& sizes, std::span<const Sizes> strides,
                    absl::FunctionRef<void(const Stretch&)> visit);

// Fills the dense array `to`, of `sizes`, from the elements of `from` at `strides`.
void CopyStrided(Threads& threads, size_t element_size, const Sizes& sizes, const std::byte* from,
                 const Sizes& strides, std::byte* to);

// Calls visitor(T()) with an unsigned type of that many bytes, for work that only moves elements.
template <class Visitor>
void VisitSize(size_t bytes, const Visitor& visitor) {
  if (bytes == 1) return visitor(uint8_t());
  if (bytes == 2) return visitor(uint16_t());
  if (bytes == 4) return visitor(uint32_t());
  visitor(uint64_t());
}

}  // namespace ingot
