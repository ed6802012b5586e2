#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "text/merges.h"

namespace ingot {

// Finds BPE's tokens without merging. If merges always happen in order of rank, a row of tokens is
// BPE's exactly when merging makes each from its own text, and never joins two neighbours' texts
// across their border. How each token was made answers both, so the search can take the longest
// token that fits and seldom has to step back. No place is reached twice, since the text before it
// has only one such row.
class Lineages {
 public:
  struct Lineage {
    static constexpr uint32_t kNever = UINT32_MAX;

    int32_t left = 0;
    int32_t right = 0;
    // One more than the rank of the merge that makes the token; 0 for a character.
    uint32_t birth = kNever;
  };

  // `list` is in order of rank. Adds empty tables if some token needs merges out of that order.
  static void Compile(std::span<const Merges::Merge> list, const Merges& merges,
                      const Vocabulary& vocabulary, Container& container);
  Lineages(const Merges& merges, const Container& container)
      : Lineages(merges, container.Array<Lineage>("lineages"),
                 container.Array<uint64_t>("lineage filter")) {}

  // Fills the empty `pieces`. Declines if the tables are empty or a character is unknown.
  bool Search(const Trie& trie, std::string_view word, std::vector<Piece>& pieces) const;

 private:
  Lineages(const Merges& merges, std::span<const Lineage> lineages,
           std::span<const uint64_t> filter)
      : merges_(merges), lineages_(lineages), filter_(filter) {}

  size_t BitOf(int32_t left, int32_t right) const {
    return Merges::Hash(left, right, filter_.size() * 64);
  }
  bool StayApart(int32_t left, int32_t right, uint32_t until_rank) const;

  Merges merges_;
  std::span<const Lineage> lineages_;
  // A bit for the parents of each token. Most pairs are not parents, and this fits in cache.
  std::span<const uint64_t> filter_;
};

}  // namespace ingot
