#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "text/word_model.h"

namespace ingot {

// BPE's rules, in a hash table that is used straight from a mapped file.
class Merges {
 public:
  static constexpr uint32_t kNoRank = UINT32_MAX;

  struct Merge {
    int32_t left = 0;
    int32_t right = 0;
    uint32_t rank = kNoRank;  // Of an empty slot too.
    int32_t merged = 0;
  };

  // Of two merges of one pair, the last wins.
  static std::vector<Merge> Build(std::span<const Merge> list);
  explicit Merges(std::span<const Merge> slots) : slots_(slots) {}

  // A pair's place in a table whose size is a power of two above 1.
  static size_t Hash(int32_t left, int32_t right, size_t size) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const uint64_t pair = static_cast<uint64_t>(left) << 24 | static_cast<uint32_t>(right);
    return (pair * kGoldenRatio) >> (std::countl_zero(size) + 1);
  }

  // Its rank is kNoRank if there is none.
  const Merge& Find(int32_t left, int32_t right) const { return slots_[SlotOf(left, right)]; }

  // BPE by its definition: merges the neighbours of the lowest rank, leftmost first, until none can
  // be merged.
  void Apply(std::vector<Piece>& pieces) const;

 private:
  // The slot that holds the pair, or the empty one where it would go.
  size_t SlotOf(int32_t left, int32_t right) const {
    for (size_t slot = Hash(left, right, slots_.size());; slot = (slot + 1) & (slots_.size() - 1)) {
      const Merge& merge = slots_[slot];
      if ((merge.left == left && merge.right == right) || merge.rank == kNoRank) return slot;
    }
  }

  std::span<const Merge> slots_;
};

}  // namespace ingot
