#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "text/aligned_text.h"

namespace ingot {

// SentencePiece's precompiled normaliser: a size, a Darts-clone trie of that size, and the
// replacements that its values point to, each ended by a zero.
class CharacterMap {
 public:
  explicit CharacterMap(Bytes map);

  void Apply(AlignedText& text) const;
  std::string_view replacements() const { return replacements_; }

 private:
  // The replacement of the shortest prefix that has one, which is what the library takes.
  std::optional<std::string_view> Find(std::string_view key) const;

  std::span<const uint32_t> units_;
  std::string_view replacements_;
  std::array<bool, 256> stays_{};  // Printable ASCII without a replacement.
};

}  // namespace ingot
