#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "text/code_points.h"

// UTF-8, and the classes of characters as the `tokenizers` library sees them. Texts here are
// already known to be valid.
namespace ingot {

inline bool IsAscii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

inline size_t CharacterSize(char lead) {
  const auto byte = static_cast<unsigned char>(lead);
  return byte < 0x80 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

// Returns the character at `at`, and moves past it.
inline char32_t NextCharacter(std::string_view text, size_t& at) {
  const char lead = text[at++];
  if (IsAscii(lead)) return lead;
  const size_t size = CharacterSize(lead);
  char32_t character = lead & (0x7F >> size);
  for (size_t i = 1; i < size; ++i) character = character << 6 | (text[at++] & 0x3F);
  return character;
}

inline char32_t CharacterAt(std::string_view text, size_t at) { return NextCharacter(text, at); }

// Where the character that ends at `end` starts.
inline size_t PreviousStart(std::string_view text, size_t end) {
  while (!StartsCharacter(text[--end])) {
  }
  return end;
}

inline size_t CountCharacters(std::string_view text) {
  return CodePointCounter(text).Before(text.size());
}

// The bytes of one character.
class Utf8 {
 public:
  explicit Utf8(char32_t character);
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 4> bytes_;
  size_t size_;
};

inline bool IsWhitespace(char32_t c) {
  if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
  return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
         c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

// Where the whitespace that starts at `at` ends, and where that which ends at `end` starts.
size_t SkipWhitespace(std::string_view text, size_t at);
size_t SkipWhitespaceBack(std::string_view text, size_t end);

// With the ASCII symbols, such as "$".
bool IsPunctuation(char32_t c);
// With format and private-use characters.
bool IsControl(char32_t c);
bool IsNonspacingMark(char32_t c);
bool IsMark(char32_t c);
bool IsNumeric(char32_t c);
bool IsChinese(char32_t c);
// Whether the library's normal forms leave the character alone, for being newer than they are.
bool IsTooNewToNormalize(char32_t c);

}  // namespace ingot
