#include "tasks/characters.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "text/code_points.h"

namespace ingot {
namespace {

struct Character {
  int32_t code;  // Negative if the bytes are not UTF-8.
  size_t bytes;
};

Character CharacterAt(std::string_view text, size_t byte) {
  int32_t code = -1;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()) + byte,
                                      std::ssize(text) - static_cast<ptrdiff_t>(byte), &code);
  return {code, static_cast<size_t>(std::max<ptrdiff_t>(bytes, 1))};
}

Character CharacterBefore(std::string_view text, size_t byte) {
  size_t start = byte - 1;
  while (start > 0 && !StartsCharacter(text[start])) --start;
  return CharacterAt(text, start);
}

bool IsSpace(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= 0x1F) || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool IsOfSpacedWord(int32_t code) {
  // Thai to Myanmar, Khmer, then kana and the ideographs.
  static constexpr auto kUnspaced = std::to_array<std::pair<int32_t, int32_t>>(
      {{0xE00, 0x109F}, {0x1780, 0x17FF}, {0x2E80, 0x9FFF}, {0xF900, 0xFAFF}, {0x20000, 0x3FFFF}});
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO &&
         std::ranges::none_of(
             kUnspaced, [&](auto range) { return code >= range.first && code <= range.second; });
}

}  // namespace

std::string LowerCase(std::string_view text) {
  constexpr int32_t kDottedCapitalI = 0x130;  // The one letter whose lower case is two characters.
  std::string lower;
  for (size_t at = 0; at < text.size();) {
    const auto [code, bytes] = CharacterAt(text, at);
    std::array<uint8_t, 4> encoded{static_cast<uint8_t>(text[at])};
    const auto size = code < 0 ? 1 : utf8proc_encode_char(utf8proc_tolower(code), encoded.data());
    lower.append(encoded.begin(), encoded.begin() + size);
    if (code == kDottedCapitalI) lower += "\u0307";
    at += bytes;
  }
  return lower;
}

ByteRange Trimmed(std::string_view text, ByteRange range) {
  while (range.start < range.end && IsSpace(CharacterAt(text, range.start).code)) {
    range.start += CharacterAt(text, range.start).bytes;
  }
  while (range.start < range.end && IsSpace(CharacterBefore(text, range.end).code)) {
    range.end -= CharacterBefore(text, range.end).bytes;
  }
  return range;
}

bool IsInsideWord(std::string_view text, size_t byte) {
  return byte > 0 && byte < text.size() && IsOfSpacedWord(CharacterBefore(text, byte).code) &&
         IsOfSpacedWord(CharacterAt(text, byte).code);
}

}  // namespace ingot
