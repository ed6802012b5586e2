#include "text/trie.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr uint32_t kBytes = 256;

// A unit that is no node must match no step. So it carries the byte that leads to it only from a
// multiple of 256, which no base is. Leaves have the base 0: the first 256 units carry another
// byte.
Trie::Unit FreeUnit(uint32_t index) {
  return {0, (index + (index < kBytes ? 1 : 0)) % kBytes, Trie::kNone};
}

class Builder {
 public:
  Builder() { Grow(2 * kBytes); }

  std::vector<Trie::Unit> Build(std::span<const Trie::Entry> entries) {
    struct Node {
      uint32_t index;
      size_t depth;
      std::span<const Trie::Entry> entries;  // Those that pass through it.
    };
    std::vector<Node> pending = {{0, 0, entries}};
    std::vector<uint8_t> bytes;
    while (!pending.empty()) {
      auto [index, depth, rest] = pending.back();
      pending.pop_back();
      for (; !rest.empty() && rest[0].key.size() == depth; rest = rest.subspan(1)) {
        units_[index].id = rest[0].id;
      }
      bytes.clear();
      while (!rest.empty()) {
        const char byte = rest[0].key[depth];
        const auto end = std::ranges::partition_point(
            rest, [&](const Trie::Entry& entry) { return entry.key[depth] == byte; });
        bytes.push_back(byte);
        pending.push_back({bytes.back(), depth + 1, {rest.begin(), end}});
        rest = {end, rest.end()};
      }
      if (bytes.empty()) continue;
      const uint32_t base = Place(bytes);
      units_[index].base = base;
      for (Node& child : std::span(pending).last(bytes.size())) child.index += base;
    }
    return std::move(units_);
  }

 private:
  void Grow(size_t size) {
    while (units_.size() < size) units_.push_back(FreeUnit(units_.size()));
    use_.resize(units_.size());
  }

  uint32_t Place(std::span<const uint8_t> bytes) {
    // Holes further back than this are given up, which keeps the search short.
    constexpr uint32_t kReach = 384;
    while (use_[first_free_].is_node || first_free_ + kReach < last_base_) ++first_free_;
    for (uint32_t base = std::max(kBytes, first_free_ - bytes[0]);; ++base) {
      if (base + 2 * kBytes > units_.size()) Grow(base + 4 * kBytes);
      if (base % kBytes == 0 || use_[base].is_base ||
          std::ranges::any_of(bytes, [&](uint8_t byte) { return use_[base + byte].is_node; })) {
        continue;
      }
      use_[base].is_base = true;
      last_base_ = std::max(last_base_, base);
      for (const uint8_t byte : bytes) {
        use_[base + byte].is_node = true;
        units_[base + byte].byte = byte;
      }
      return base;
    }
  }

  struct Use {
    bool is_node = false;
    bool is_base = false;
  };

  std::vector<Trie::Unit> units_;
  std::vector<Use> use_;
  uint32_t first_free_ = kBytes;
  uint32_t last_base_ = 0;
};

}  // namespace

std::vector<Trie::Unit> Trie::Build(std::vector<Entry> entries) {
  std::ranges::stable_sort(entries, {}, &Entry::key);
  return Builder().Build(entries);
}

}  // namespace ingot
