#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace ingot {

// Maps strings to ids, and finds those that a text starts with. It is a double array, used straight
// from a mapped file: a node's child for a byte is at the node's base plus that byte. No two nodes
// share a base, so a unit that carries the right byte is the right child.
class Trie {
 public:
  static constexpr int32_t kNone = (1 << 24) - 1;  // Ids are below this.

  struct Unit {
    uint32_t base;
    uint32_t byte : 8;
    uint32_t id : 24;
  };
  struct Entry {
    std::string_view key;
    int32_t id;
  };
  struct Match {
    int32_t id = kNone;
    uint32_t size = 0;
  };

  // Of equal keys, the last wins.
  static std::vector<Unit> Build(std::vector<Entry> entries);
  explicit Trie(std::span<const Unit> units) : units_(units.data()), root_(units[0]) {}

  bool empty() const { return root_.base == 0; }

  // The trie of the keys that start with `prefix`, less that prefix.
  Trie After(std::string_view prefix) const {
    Trie rest = *this;
    for (const char byte : prefix) {
      if (!Step(rest.root_, byte)) rest.root_ = {0, 0, kNone};
    }
    return rest;
  }

  std::optional<int32_t> Find(std::string_view key) const {
    Unit node = root_;
    for (const char byte : key) {
      if (!Step(node, byte)) return std::nullopt;
    }
    return node.id == kNone ? std::nullopt : std::optional(static_cast<int32_t>(node.id));
  }

  // Calls `found` with each key that `text` starts with, shortest first.
  void ForEachPrefix(std::string_view text, auto found) const {
    Unit node = root_;
    for (uint32_t size = 1; size <= text.size() && Step(node, text[size - 1]); ++size) {
      if (node.id != kNone) found(Match{static_cast<int32_t>(node.id), size});
    }
  }

  // Its size is 0 if there is none.
  Match LongestPrefix(std::string_view text) const {
    Match longest;
    ForEachPrefix(text, [&](Match match) { longest = match; });
    return longest;
  }

 private:
  bool Step(Unit& node, unsigned char byte) const {
    node = units_[node.base + byte];
    return node.byte == byte;
  }

  const Unit* units_;
  Unit root_;
};

}  // namespace ingot
