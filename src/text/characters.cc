#include "text/characters.h"

#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include <algorithm>
#include <span>

#include "text/unicode_changes.h"

namespace ingot {
namespace {

bool In(std::span<const CodePointRange> ranges, char32_t c) {
  if (c < ranges.front().first || c > ranges.back().last) return false;
  return std::ranges::lower_bound(ranges, c, {}, &CodePointRange::last)->first <= c;
}

bool CategoryIn(char32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(c));
  return category >= first && category <= last;
}

}  // namespace

Utf8::Utf8(char32_t character)
    : size_(utf8proc_encode_char(static_cast<int32_t>(character),
                                 reinterpret_cast<uint8_t*>(bytes_.data()))) {}

size_t SkipWhitespace(std::string_view text, size_t at) {
  while (at < text.size() && IsWhitespace(CharacterAt(text, at))) at += CharacterSize(text[at]);
  return at;
}

size_t SkipWhitespaceBack(std::string_view text, size_t end) {
  while (end > 0 && IsWhitespace(CharacterAt(text, PreviousStart(text, end)))) {
    end = PreviousStart(text, end);
  }
  return end;
}

bool IsPunctuation(char32_t c) {
  if (c < 0x80) return absl::ascii_ispunct(c);
  return CategoryIn(c, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) ? !In(kNotYetPunctuation, c)
                                                                   : In(kOncePunctuation, c);
}

bool IsControl(char32_t c) {
  return CategoryIn(c, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) && !In(kNotYetControl, c);
}

bool IsNonspacingMark(char32_t c) {
  return CategoryIn(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN) ? !In(kNotYetNonspacing, c)
                                                                   : In(kOnceNonspacing, c);
}

bool IsMark(char32_t c) {
  return CategoryIn(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) ? !In(kNotYetMark, c)
                                                                   : In(kOnceMark, c);
}

bool IsNumeric(char32_t c) { return CategoryIn(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO); }

bool IsChinese(char32_t c) {
  // The library's list, which leaves out 2B820 to 2B91F.
  static constexpr CodePointRange kIdeographs[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return In(kIdeographs, c);
}

bool IsTooNewToNormalize(char32_t c) { return In(kNotYetNormalized, c); }

}  // namespace ingot
