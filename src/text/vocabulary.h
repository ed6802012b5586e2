#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/container.h"
#include "text/trie.h"

namespace ingot {

// A model's tokens, as tokenizer.json spells them.
class Vocabulary {
 public:
  static void Compile(std::span<const Trie::Entry> tokens, bool is_byte_level,
                      Container& container);
  Vocabulary(const Container& container, bool is_byte_level);

  // Its keys are the bytes that the tokens stand for in a word.
  const Trie& trie() const { return trie_; }
  bool is_byte_level() const { return is_byte_level_; }
  // One more than the highest id.
  size_t size() const { return starts_.size() - 1; }

  std::optional<int32_t> IdOf(std::string_view token) const;
  // Fails if there is no such token.
  int32_t RequireId(std::string_view token) const;
  // The id of "<0x41>" and the like, which stand in for the bytes of an unknown character.
  std::optional<int32_t> IdOfByte(char byte) const;
  // Empty for an id that no token has.
  std::string_view TokenOf(int32_t id) const;

 private:
  Trie trie_;
  std::string_view spellings_;
  std::span<const uint32_t> starts_;
  bool is_byte_level_;
};

}  // namespace ingot
