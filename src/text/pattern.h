#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "text/tokens.h"

namespace ingot {

// A regular expression in the dialect of tokenizer.json, which is Oniguruma's, run by PCRE2. Its
// work on a text is at most linear in the text's length: past that, it refuses the text.
class TextPattern {
 public:
  static TextPattern Regex(std::string_view expression);
  static TextPattern Literal(std::string_view text);

  // Calls `found` with each match, from left to right.
  template <class Found>
  void ForEachMatch(std::string_view text, Found&& found) const {
    size_t previous_end = SIZE_MAX;
    Scan scan(*this, text);
    for (size_t from = 0; from <= text.size();) {
      const std::optional<ByteRange> match = scan.Search(from);
      if (!match) return;
      const bool is_empty = match->start == match->end;
      if (!is_empty || match->end != previous_end) found(*match);
      previous_end = match->end;
      from = is_empty ? After(text, match->end) : match->end;
    }
  }

  bool Matches(std::string_view text) const { return Scan(*this, text).Search(0).has_value(); }

 private:
  class Code;
  struct Matcher;

  // The searches of one text, which share a limit on their steps.
  class Scan {
   public:
    Scan(const TextPattern& pattern, std::string_view text);
    std::optional<ByteRange> Search(size_t from);

   private:
    // Whether a match starts from `first` to `last`.
    bool SearchMetered(size_t first, size_t last);

    const TextPattern& pattern_;
    std::string_view text_;
    const Matcher& matcher_;
    size_t steps_left_;
  };

  TextPattern(std::string_view expression, uint32_t options);

  static size_t After(std::string_view text, size_t at);

  std::shared_ptr<const Code> quick_;
  std::shared_ptr<const Code> metered_;
};

}  // namespace ingot
