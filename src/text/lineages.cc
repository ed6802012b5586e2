#include "text/lineages.h"

#include "text/characters.h"

namespace ingot {
namespace {

// Empty if a character of the token is not in the vocabulary. A byte is spelled as one character.
void SpellOut(const Vocabulary& vocabulary, int32_t id, std::vector<Piece>& pieces) {
  pieces.clear();
  const std::string_view token = vocabulary.TokenOf(id);
  for (size_t at = 0; at < token.size(); at += CharacterSize(token[at])) {
    const auto character = vocabulary.IdOf(token.substr(at, CharacterSize(token[at])));
    if (!character) return pieces.clear();
    pieces.push_back({*character});
  }
}

}  // namespace

void Lineages::Compile(std::span<const Merges::Merge> list, const Merges& merges,
                       const Vocabulary& vocabulary, Container& container) {
  constexpr size_t kTokensPerWord = 4;  // So at most one bit in 16 is set.
  std::vector<Lineage> lineages(vocabulary.size());
  std::vector<uint64_t> filter(std::bit_ceil(lineages.size() / kTokensPerWord + 1));
  const auto is_made = [&](int32_t id) { return lineages[id].birth != Lineage::kNever; };
  for (int32_t id = 0; id < std::ssize(lineages); ++id) {
    if (CountCharacters(vocabulary.TokenOf(id)) == 1) lineages[id].birth = 0;
  }
  const Lineages so_far(merges, lineages, filter);
  for (const auto [left, right, rank, merged] : list) {
    if (is_made(merged) || !is_made(left) || !is_made(right) ||
        merges.Find(left, right).rank != rank || !so_far.StayApart(left, right, rank)) {
      continue;
    }
    lineages[merged] = {left, right, rank + 1};
    const size_t bit = so_far.BitOf(left, right);
    filter[bit / 64] |= uint64_t{1} << bit % 64;
  }

  std::vector<Piece> pieces;
  for (int32_t id = 0; id < std::ssize(lineages); ++id) {
    if (is_made(id)) continue;
    SpellOut(vocabulary, id, pieces);
    merges.Apply(pieces);
    if (pieces.size() == 1) lineages.clear();
  }
  container.Keep("lineages", std::move(lineages));
  container.Keep("lineage filter", std::move(filter));
}

// Undoes the merges along the border, latest first. Each pair that meets there must have no merge
// of its own before the one that parts it; of equal ranks, the leftmost goes first.
bool Lineages::StayApart(int32_t left, int32_t right, uint32_t until_rank) const {
  for (;;) {
    const size_t bit = BitOf(left, right);
    if ((filter_[bit / 64] >> bit % 64 & 1) != 0 && merges_.Find(left, right).rank < until_rank) {
      return false;
    }
    const Lineage& before = lineages_[left];
    const Lineage& after = lineages_[right];
    if ((before.birth | after.birth) == 0) return true;
    const bool left_is_later = before.birth > after.birth;
    until_rank = std::max(before.birth, after.birth + 1) - 1;
    left = left_is_later ? before.right : left;
    right = left_is_later ? right : after.left;
  }
}

bool Lineages::Search(const Trie& trie, std::string_view word, std::vector<Piece>& pieces) const {
  if (lineages_.empty()) return false;
  const auto size = static_cast<uint32_t>(word.size());
  // The next token lies within [start, end).
  for (uint32_t start = 0, end = size; start < size;) {
    const auto [id, length] = trie.LongestPrefix(word.substr(start, end - start));
    if (length == 0) {
      if (pieces.empty()) return false;
      start = pieces.back().range.start;
      end = pieces.back().range.end - 1;
      pieces.pop_back();
    } else if (lineages_[id].birth != Lineage::kNever &&
               (pieces.empty() || StayApart(pieces.back().id, id, Merges::kNoRank))) {
      pieces.push_back({id, {start, start + length}});
      start += length;
      end = size;
    } else {
      end = start + length - 1;
    }
  }
  return true;
}

}  // namespace ingot
