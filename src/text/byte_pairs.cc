#include <absl/container/fixed_array.h>

#include <algorithm>
#include <bit>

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
  void Search(std::string_view word, std::vector<Piece>& pieces) const override {
    for (uint32_t start = 0, end = 0; start < word.size(); start = end) {
      end = start + (vocabulary_.is_byte_level() ? 1 : CharacterSize(word[start]));
      if (const auto id = vocabulary_.trie().Find({&word[start], end - start})) {
        pieces.push_back({*id, {start, end}});
      } else {
        AddUnknown(word, {start, end}, pieces);
      }
    }
    if (pieces.size() > 1) MergeAll(pieces);
  }

  void AddUnknown(std::string_view word, ByteRange range, std::vector<Piece>& pieces) const {
    if ((falls_back_to_bytes_ && AddBytes(word, range, pieces)) || !unknown_) return;
    if (fuses_unknown_ && !pieces.empty() && pieces.back().id == *unknown_) {
      pieces.back().range.end = range.end;
    } else {
      pieces.push_back({*unknown_, range});
    }
  }

  // The pieces form a linked list, and their pairs play a tournament whose winner is merged next.
  // Unlike a heap, it has no branch that depends on the ranks.
  void MergeAll(std::vector<Piece>& pieces) const {
    struct Link {
      uint32_t previous;
      uint32_t next;
      int32_t merged;  // What the piece and its next would become.
    };
    constexpr size_t kOnStack = 256;
    const auto count = static_cast<uint32_t>(pieces.size());
    const size_t leaves = std::bit_ceil(count);
    absl::FixedArray<Link, kOnStack> links(count + 1);
    // Node n holds the lower of nodes 2n and 2n + 1: a rank, and below it the pair's place.
    absl::FixedArray<uint64_t, 2 * kOnStack> tree(2 * leaves);
    const auto enter = [&](uint32_t i) {
      tree[leaves + i] = UINT64_MAX;
      if (links[i].next == count) return;
      const Merge& merge = merges_[SlotOf(merges_, pieces[i].id, pieces[links[i].next].id)];
      links[i].merged = merge.merged;
      tree[leaves + i] = uint64_t{merge.rank} << 32 | i;
    };
    const auto play = [&](size_t node) {
      tree[node] = std::min(tree[2 * node], tree[2 * node + 1]);
    };

    for (uint32_t i = 0; i < count; ++i) {
      links[i] = {i == 0 ? 0 : i - 1, i + 1};
      enter(i);
    }
    std::fill(tree.begin() + leaves + count, tree.end(), UINT64_MAX);
    for (size_t node = leaves - 1; node > 0; --node) play(node);
    while (tree[1] >> 32 != kNoRank) {
      const auto left = static_cast<uint32_t>(tree[1]);
      const auto [before, right, merged] = links[left];
      pieces[left] = {merged, {pieces[left].range.start, pieces[right].range.end}};
      pieces[right].id = Trie::kNone;
      links[left].next = links[right].next;
      links[links[left].next].previous = left;
      tree[leaves + right] = UINT64_MAX;
      enter(before);
      enter(left);
      for (int level = 1; leaves >> level > 0; ++level) {
        play((leaves + before) >> level);
        play((leaves + left) >> level);
        play((leaves + right) >> level);
      }
    }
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
