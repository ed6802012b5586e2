#include "text/normal_forms.h"

#include <utf8proc.h>

#include <algorithm>
#include <optional>
#include <span>

#include "text/characters.h"

namespace ingot {
namespace {

struct Part {
  int32_t character;
  int combining_class;
  // How many characters of the input it stands for. Only the first part of a decomposed character
  // counts it, and a composed one counts those of all its parts.
  int sources;
};

// Hangul is composed by arithmetic, so the tables do not mark it.
bool IsHangul(char32_t c) { return (c >= 0x1161 && c <= 0x11C2) || (c >= 0xAC00 && c <= 0xD7A3); }

// Whether the character stays as it is, and nothing before it can combine with anything after.
bool IsSettled(char32_t c, bool compatible) {
  if (c < 0x80) return true;
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<int32_t>(c));
  const bool decomposes =
      property.decomp_seqindex != UINT16_MAX && (compatible || property.decomp_type == 0);
  return !decomposes && property.combining_class == 0 && !property.comb_issecond && !IsHangul(c);
}

void Decompose(char32_t c, bool compatible, std::vector<Part>& parts) {
  const auto character = static_cast<int32_t>(c);
  if (c < 0x80 || IsTooNewToNormalize(c)) return parts.push_back({character, 0, 1});
  std::array<int32_t, 18> pieces;  // U+FDFA has the most.
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0));
  const auto count =
      utf8proc_decompose_char(character, pieces.data(), pieces.size(), options, nullptr);
  for (int i = 0; i < count; ++i) {
    parts.push_back({pieces[i], utf8proc_get_property(pieces[i])->combining_class, i == 0 ? 1 : 0});
  }
}

void SortMarks(std::span<Part> parts) {
  for (auto first = parts.begin(); first != parts.end();) {
    const auto end = std::ranges::find(first, parts.end(), 0, &Part::combining_class);
    if (end - first > 1) std::ranges::stable_sort(first, end, {}, &Part::combining_class);
    first = end == parts.end() ? end : end + 1;
  }
}

std::optional<int32_t> Composite(int32_t first, int32_t second) {
  std::array pair{first, second};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (utf8proc_normalize_utf32(pair.data(), 2, options) != 1 || IsTooNewToNormalize(pair[0])) {
    return std::nullopt;
  }
  return pair[0];
}

void Compose(std::vector<Part>& parts) {
  Part* starter = nullptr;
  size_t kept = 0;
  for (const Part part : parts) {
    const bool reaches_starter =
        starter != nullptr &&
        (starter == &parts[kept - 1] || parts[kept - 1].combining_class < part.combining_class);
    if (const auto composite =
            reaches_starter ? Composite(starter->character, part.character) : std::nullopt) {
      *starter = {*composite, 0, starter->sources + part.sources};
      continue;
    }
    if (part.combining_class == 0) starter = &parts[kept];
    parts[kept++] = part;
  }
  parts.resize(kept);
}

void Write(std::span<const Part> parts, TextEditor& editor) {
  for (const Part& part : parts) {
    const Utf8 bytes(part.character);
    if (part.sources == 0) {
      editor.Append(bytes.view());
    } else {
      editor.Replace(bytes.view());
    }
    for (int i = 1; i < part.sources; ++i) editor.DropCharacter();
  }
}

}  // namespace

void ToNormalForm(NormalForm form, AlignedText& text) {
  const bool compatible = form == NormalForm::kNfkc || form == NormalForm::kNfkd;
  const bool composes = form == NormalForm::kNfc || form == NormalForm::kNfkc;
  const std::string_view bytes = text.bytes;
  TextEditor editor(text);
  std::vector<Part> parts;
  for (size_t at = 0; at < bytes.size();) {
    size_t start = at;
    if (IsSettled(NextCharacter(bytes, at), compatible)) continue;
    // The settled character before a mark may take it.
    if (composes && start > 0) start = PreviousStart(bytes, start);
    while (at < bytes.size() && !IsSettled(CharacterAt(bytes, at), compatible)) {
      at += CharacterSize(bytes[at]);
    }
    parts.clear();
    editor.KeepUntil(start);
    while (start < at) Decompose(NextCharacter(bytes, start), compatible, parts);
    SortMarks(parts);
    if (composes) Compose(parts);
    Write(parts, editor);
  }
  editor.Finish();
}

}  // namespace ingot
