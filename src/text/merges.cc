#include "text/merges.h"

#include <absl/container/fixed_array.h>

#include <algorithm>

namespace ingot {

std::vector<Merges::Merge> Merges::Build(std::span<const Merge> list) {
  std::vector<Merge> slots(std::bit_ceil(list.size() * 2 + 2));
  for (const Merge& merge : list) slots[Merges(slots).SlotOf(merge.left, merge.right)] = merge;
  return slots;
}

// The pieces form a linked list, and their pairs play a tournament whose winner is merged next.
// Unlike a heap, it has no branch that depends on the ranks.
void Merges::Apply(std::vector<Piece>& pieces) const {
  struct Link {
    uint32_t previous;
    uint32_t next;
    int32_t merged;  // What the piece and its next would become.
  };
  if (pieces.size() < 2) return;
  constexpr size_t kOnStack = 256;
  const auto count = static_cast<uint32_t>(pieces.size());
  const size_t leaves = std::bit_ceil(count);
  absl::FixedArray<Link, kOnStack> links(count + 1);
  // Node n holds the lower of nodes 2n and 2n + 1: a rank, and below it the pair's place.
  absl::FixedArray<uint64_t, 2 * kOnStack> tree(2 * leaves);
  const auto enter = [&](uint32_t i) {
    tree[leaves + i] = UINT64_MAX;
    if (links[i].next == count) return;
    const Merge& merge = Find(pieces[i].id, pieces[links[i].next].id);
    links[i].merged = merge.merged;
    tree[leaves + i] = uint64_t{merge.rank} << 32 | i;
  };
  const auto play = [&](size_t node) { tree[node] = std::min(tree[2 * node], tree[2 * node + 1]); };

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

}  // namespace ingot
