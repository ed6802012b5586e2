#include "text/normalizer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <simdjson.h>
#include <utf8proc.h>

#include <map>

#include "text/character_map.h"
#include "text/characters.h"
#include "text/component.h"
#include "text/normal_forms.h"

namespace ingot {
namespace {

using Replacement = std::optional<std::string_view>;

// Replaces each character for which `replacement` gives something. Printable ASCII always stays.
template <class Rule>
void ReplaceCharacters(AlignedText& text, Rule replacement) {
  const std::string_view bytes = text.bytes;
  TextEditor editor(text);
  for (size_t at = 0; at < bytes.size();) {
    const size_t start = at;
    const char32_t c = NextCharacter(bytes, at);
    if (c >= ' ' && c <= '~') continue;
    if (const Replacement replaced = replacement(c)) {
      editor.KeepUntil(start);
      editor.Replace(*replaced);
    }
  }
  editor.Finish();
}

template <bool (*Test)(char32_t)>
void Remove(AlignedText& text) {
  ReplaceCharacters(text, [](char32_t c) { return Test(c) ? Replacement("") : std::nullopt; });
}

void Clean(AlignedText& text) {
  ReplaceCharacters(text, [](char32_t c) -> Replacement {
    if (c == '\t' || c == '\n' || c == '\r') return " ";
    if (c == 0xFFFD || IsControl(c)) return "";
    return IsWhitespace(c) ? Replacement(" ") : std::nullopt;
  });
}

void SpaceChinese(AlignedText& text) {
  std::string spaced = " ";
  ReplaceCharacters(text, [&](char32_t c) -> Replacement {
    if (!IsChinese(c)) return std::nullopt;
    spaced.resize(1);
    return spaced.append(Utf8(c).view()) += ' ';
  });
}

void Lowercase(AlignedText& text) {
  absl::AsciiStrToLower(&text.bytes);
  std::optional<Utf8> bytes;
  ReplaceCharacters(text, [&](char32_t c) -> Replacement {
    // The one letter whose lower case is two characters.
    if (c == U'İ') return "i\u0307";
    const char32_t lower = utf8proc_tolower(static_cast<int32_t>(c));
    return lower == c ? std::nullopt : Replacement(bytes.emplace(lower).view());
  });
}

void Strip(bool left, bool right, AlignedText& text) {
  const size_t start = left ? SkipWhitespace(text.bytes, 0) : 0;
  const size_t end = right ? SkipWhitespaceBack(text.bytes, text.bytes.size()) : text.bytes.size();
  if (start == 0 && end == text.bytes.size()) return;
  TextEditor editor(text);
  editor.DropUntil(start);
  editor.KeepUntil(std::max(start, end));
  editor.DropUntil(text.bytes.size());
  editor.Finish();
}

void Replace(const TextPattern& pattern, std::string_view content, AlignedText& text) {
  if (text.bytes.empty()) return;
  TextEditor editor(text);
  pattern.ForEachMatch(text.bytes, [&](ByteRange match) {
    editor.KeepUntil(match.start);
    editor.DropUntil(match.end);
    editor.Append(content);
  });
  editor.Finish();
}

void Prepend(std::string_view prefix, AlignedText& text) {
  if (text.bytes.empty()) return;
  TextEditor editor(text);
  editor.Prepend(prefix);
  editor.Finish();
}

}  // namespace

void Normalizer::Compile(Json& components, Container& container) {
  for (size_t i = 0; i < components.size(); ++i) {
    Json& component = components[i];
    if (TypeOf(component) != "Precompiled") continue;
    std::string map;
    if (!absl::Base64Unescape(Require<std::string>(component, "precompiled_charsmap"), &map) ||
        !simdjson::validate_utf8(CharacterMap(AsBytes(map)).replacements())) {
      throw DataError("the precompiled character map is damaged");
    }
    const std::string section = fmt::format("character map {}", i);
    container.Keep(section, std::move(map));
    component = {{"type", "Precompiled"}, {"section", section}};
  }
}

Normalizer::Normalizer(const Json& components, const Container& container) {
  for (const Json& component : components) Add(component, container);
}

void Normalizer::Add(const Json& component, const Container& container) {
  const std::map<std::string, NormalForm> forms = {{"NFC", NormalForm::kNfc},
                                                   {"NFD", NormalForm::kNfd},
                                                   {"NFKC", NormalForm::kNfkc},
                                                   {"NFKD", NormalForm::kNfkd}};
  const auto add = [&](auto step, auto... settings) {
    steps_.emplace_back(std::bind_front(step, std::move(settings)...));
  };
  const auto is_on = [&](const char* key) { return Find<bool>(component, key).value_or(true); };
  const std::string type = TypeOf(component);
  if (type == "BertNormalizer") {
    if (is_on("clean_text")) add(Clean);
    if (is_on("handle_chinese_chars")) add(SpaceChinese);
    if (Find<bool>(component, "strip_accents").value_or(is_on("lowercase"))) {
      add(ToNormalForm, NormalForm::kNfd);
      add(Remove<IsNonspacingMark>);
    }
    if (is_on("lowercase")) add(Lowercase);
  } else if (forms.contains(type)) {
    add(ToNormalForm, forms.at(type));
  } else if (type == "Lowercase") {
    add(Lowercase);
  } else if (type == "StripAccents") {
    add(Remove<IsMark>);
  } else if (type == "Strip") {
    add(Strip, is_on("strip_left"), is_on("strip_right"));
  } else if (type == "Replace") {
    add(Replace, PatternOf(component), Require<std::string>(component, "content"));
  } else if (type == "Prepend") {
    add(Prepend, Require<std::string>(component, "prepend"));
  } else if (type == "Precompiled") {
    add(&CharacterMap::Apply,
        CharacterMap(container.Get(Require<std::string>(component, "section")).bytes));
  } else {
    throw Unsupported("normalizer", type);
  }
}

}  // namespace ingot
