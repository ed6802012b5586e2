#include "text/character_map.h"

#include <utf8proc.h>

#include "base/sizes.h"
#include "text/characters.h"

namespace ingot {
namespace {

uint32_t Offset(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }
uint32_t Label(uint32_t unit) { return unit & 0x800000FF; }
bool HasLeaf(uint32_t unit) { return (unit & 0x100) != 0; }
uint32_t Value(uint32_t unit) { return unit & 0x7FFFFFFF; }

size_t GraphemeEnd(std::string_view text, size_t at) {
  int32_t state = 0;
  auto previous = static_cast<int32_t>(NextCharacter(text, at));
  for (size_t next = at; at < text.size(); at = next) {
    const auto character = static_cast<int32_t>(NextCharacter(text, next));
    if (utf8proc_grapheme_break_stateful(previous, character, &state)) break;
    previous = character;
  }
  return at;
}

// Pairs old and new characters in order. What is left over of either goes with the last pair.
void Substitute(std::string_view old_part, std::string_view new_part, TextEditor& editor) {
  for (size_t left = CountCharacters(old_part); left > 0; --left) {
    const size_t size = new_part.empty() ? 0 : CharacterSize(new_part[0]);
    editor.Replace(new_part.substr(0, size));
    new_part.remove_prefix(std::min(size, new_part.size()));
  }
  editor.Append(new_part);
}

}  // namespace

CharacterMap::CharacterMap(Bytes map) {
  const uint32_t size = AsArray<uint32_t>(CheckedRange(map, 0, sizeof(uint32_t)))[0];
  units_ = AsArray<uint32_t>(CheckedRange(map, sizeof(uint32_t), size));
  replacements_ = AsText(map.subspan(sizeof(uint32_t) + size));
  if (units_.empty()) throw DataError("the precompiled character map has no trie");
  for (char c = ' '; c <= '~'; ++c) stays_[c] = !Find({&c, 1});
}

std::optional<std::string_view> CharacterMap::Find(std::string_view key) const {
  size_t node = Offset(units_[0]);
  for (const unsigned char byte : key) {
    node ^= byte;
    if (byte == 0 || node >= units_.size() || Label(units_[node]) != byte) break;
    const uint32_t unit = units_[node];
    node ^= Offset(unit);
    if (!HasLeaf(unit)) continue;
    const size_t start = node < units_.size() ? Value(units_[node]) : SIZE_MAX;
    if (start >= replacements_.size() || !StartsCharacter(replacements_[start])) {
      throw DataError("the precompiled character map is damaged");
    }
    return replacements_.substr(start, replacements_.find('\0', start) - start);
  }
  return std::nullopt;
}

void CharacterMap::Apply(AlignedText& text) const {
  constexpr size_t kLongestWholeGrapheme = 5;
  const std::string& bytes = text.bytes;
  TextEditor editor(text);
  const auto try_to_replace = [&](size_t start, size_t end) {
    const std::string_view part(&bytes[start], end - start);
    const auto replacement = Find(part);
    if (!replacement) return false;
    editor.KeepUntil(start);
    Substitute(part, *replacement, editor);
    return true;
  };
  for (size_t at = 0; at < bytes.size();) {
    if (stays_[static_cast<unsigned char>(bytes[at])] && IsAscii(bytes[at + 1])) {
      ++at;
      continue;
    }
    const size_t end = GraphemeEnd(bytes, at);
    const bool is_several = end - at > CharacterSize(bytes[at]);
    if (is_several && end - at <= kLongestWholeGrapheme && try_to_replace(at, end)) at = end;
    for (; at < end; at += CharacterSize(bytes[at])) {
      try_to_replace(at, at + CharacterSize(bytes[at]));
    }
  }
  editor.Finish();
}

}  // namespace ingot
