#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "text/characters.h"
#include "text/word_model.h"

namespace ingot {
namespace {

constexpr uint32_t kNoRank = UINT32_MAX;

// A slot of the hash table of merges.
struct Merge {
  int32_t left = 0;
  int32_t right = 0;
  uint32_t rank = kNoRank;  // Of an empty slot too.
  int32_t merged = 0;
};

// The slot that holds the pair, or the empty one where it would go.
size_t SlotOf(std::span<const Merge> merges, int32_t left, int32_t right) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const uint64_t pair = static_cast<uint64_t>(left) << 24 | static_cast<uint32_t>(right);
  for (size_t slot = (pair * kGoldenRatio) >> (std::countl_zero(merges.size()) + 1);; ++slot) {
    slot &= merges.size() - 1;
    const Merge& merge = merges[slot];
    if ((merge.left == left && merge.right == right) || merge.rank == kNoRank) return slot;
  }
}

// Starts from characters or bytes, and merges the neighbours of the lowest rank, leftmost first,
// until none can be merged.
class BytePairs : public WordModel {
 public:
  BytePairs(const Json& settings, const Vocabulary& vocabulary, const Container& container)
      : WordModel(vocabulary),
        merges_(container.Array<Merge>("merges")),
        fuses_unknown_(Find<bool>(settings, "fuse_unk") == true),
        falls_back_to_bytes_(Find<bool>(settings, "byte_fallback") == true) {
    if (const auto token = Find<std::string>(settings, "unk_token")) {
      unknown_ = vocabulary.RequireId(*token);
    }
  }

 private:
  static constexpr size_t kShort = 128;

  const Merge& MergeOf(const Piece& left, const Piece& right) const {
    return merges_[SlotOf(merges_, left.id, right.id)];
  }

  void Search(std::string_view word, std::vector<Piece>& pieces) const override {
    for (uint32_t start = 0, end = 0; start < word.size(); start = end) {
      end = start + (vocabulary_.is_byte_level() ? 1 : CharacterSize(word[start]));
      if (const auto id = vocabulary_.trie().Find({&word[start], end - start})) {
        pieces.push_back({*id, {start, end}});
      } else {
        AddUnknown(word, {start, end}, pieces);
      }
    }
    if (pieces.size() < 2) return;
    if (pieces.size() <= kShort) return MergeShort(pieces);
    MergeLong(pieces);
  }

  void AddUnknown(std::string_view word, ByteRange range, std::vector<Piece>& pieces) const {
    if ((falls_back_to_bytes_ && AddBytes(word, range, pieces)) || !unknown_) return;
    if (fuses_unknown_ && !pieces.empty() && pieces.back().id == *unknown_) {
      pieces.back().range.end = range.end;
    } else {
      pieces.push_back({*unknown_, range});
    }
  }

  // Looks through all pairs for each merge.
  void MergeShort(std::vector<Piece>& pieces) const {
    std::array<uint64_t, kShort> order;  // Of each piece with its next: the rank, then the index.
    std::array<uint8_t, kShort> next;
    std::array<uint8_t, kShort + 1> previous;
    const size_t count = pieces.size();
    const auto rank = [&](size_t i) {
      const uint64_t first = next[i] < count ? MergeOf(pieces[i], pieces[next[i]]).rank : kNoRank;
      order[i] = first << 32 | i;
    };
    for (size_t i = 0; i < count; ++i) {
      next[i] = i + 1;
      previous[i + 1] = i;
      rank(i);
    }
    for (;;) {
      uint64_t lowest = UINT64_MAX;
      for (size_t i = 0; i < count; ++i) lowest = std::min(lowest, order[i]);
      if (lowest >> 32 == kNoRank) break;
      const size_t left = static_cast<uint32_t>(lowest);
      const size_t right = next[left];
      Absorb(pieces[left], pieces[right]);
      order[right] = UINT64_MAX;
      next[left] = next[right];
      previous[next[left]] = left;
      rank(left);
      if (left > 0) rank(previous[left]);
    }
    DropAbsorbed(pieces);
  }

  // Keeps a list of places for each rank, so that the work for a merge does not grow with the word.
  void MergeLong(std::vector<Piece>& pieces) const {
    const auto count = static_cast<uint32_t>(pieces.size());
    std::vector<uint32_t> next(count);
    std::vector<uint32_t> previous(count + 1);
    std::map<uint32_t, std::vector<uint32_t>> places;
    const auto rank_at = [&](uint32_t i) {
      const bool is_pair = pieces[i].id != Trie::kNone && next[i] < count;
      return is_pair ? MergeOf(pieces[i], pieces[next[i]]).rank : kNoRank;
    };
    const auto enlist = [&](uint32_t i) {
      const uint32_t rank = rank_at(i);
      if (rank != kNoRank) places[rank].push_back(i);
    };
    for (uint32_t i = 0; i < count; ++i) {
      next[i] = i + 1;
      previous[i + 1] = i;
      enlist(i);
    }
    // A merge can make a pair of a lower rank, which then goes before the rest of its own list.
    std::map<uint32_t, size_t> sorted;  // How much of each list is in falling order.
    while (!places.empty()) {
      auto& [rank, list] = *places.begin();
      size_t& in_order = sorted[rank];
      if (in_order < list.size()) SortTail(list, in_order);
      const uint32_t left = list.back();
      const bool is_current = rank_at(left) == rank;
      list.pop_back();
      in_order = list.size();
      if (list.empty()) places.erase(places.begin());
      if (!is_current) continue;
      Absorb(pieces[left], pieces[next[left]]);
      next[left] = next[next[left]];
      previous[next[left]] = left;
      if (left > 0) enlist(previous[left]);
      enlist(left);
    }
    DropAbsorbed(pieces);
  }

  // Puts a list in falling order, of which the first `in_order` are so already.
  static void SortTail(std::vector<uint32_t>& list, size_t in_order) {
    const auto tail = list.begin() + static_cast<ptrdiff_t>(in_order);
    std::sort(tail, list.end(), std::greater());
    std::inplace_merge(std::upper_bound(list.begin(), tail, *tail, std::greater()), tail,
                       list.end(), std::greater());
  }

  void Absorb(Piece& left, Piece& right) const {
    left = {MergeOf(left, right).merged, {left.range.start, right.range.end}};
    right.id = Trie::kNone;
  }

  static void DropAbsorbed(std::vector<Piece>& pieces) {
    std::erase_if(pieces, [](const Piece& piece) { return piece.id == Trie::kNone; });
  }

  std::span<const Merge> merges_;
  std::optional<int32_t> unknown_;  // Without one, an unknown character is skipped.
  bool fuses_unknown_;
  bool falls_back_to_bytes_;
};

}  // namespace

void CompileBytePairs(const TokenizerDescription& description, const Vocabulary& vocabulary,
                      Container& container) {
  const Json& settings = description.settings.at("model");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!Find<std::string>(settings, key).value_or("").empty()) {
      throw DataError("BPE with a {:?} is not supported", key);
    }
  }
  if (Find<double>(settings, "dropout").value_or(0) != 0) {
    throw DataError("BPE with a \"dropout\" is not supported");
  }
  std::vector<Merge> merges(std::bit_ceil(description.merges.size() * 2 + 2));
  uint32_t rank = 0;
  for (const auto& [left, right] : description.merges) {
    const Merge merge{vocabulary.RequireId(left), vocabulary.RequireId(right), rank++,
                      vocabulary.RequireId(std::string(left) += right)};
    merges[SlotOf(merges, merge.left, merge.right)] = merge;
  }
  container.Keep("merges", std::move(merges));
}

std::unique_ptr<WordModel> OpenBytePairs(const Json& settings, const Vocabulary& vocabulary,
                                         const Container& container) {
  return std::make_unique<BytePairs>(settings, vocabulary, container);
}

}  // namespace ingot
