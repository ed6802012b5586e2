#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "text/tokens.h"

namespace ingot {

// A regular expression in the dialect of tokenizer.json, which is Oniguruma's, run by PCRE2.
class TextPattern {
 public:
  static TextPattern Regex(std::string_view expression);
  static TextPattern Literal(std::string_view text);

  // Calls `found` with each match, from left to right.
  template <class Found>
  void ForEachMatch(std::string_view text, Found&& found) const {
    size_t previous_end = SIZE_MAX;
    for (size_t from = 0; from <= text.size();) {
      const std::optional<ByteRange> match = Search(text, from);
      if (!match) return;
      const bool is_empty = match->start == match->end;
      if (!is_empty || match->end != previous_end) found(*match);
      previous_end = match->end;
      from = is_empty ? After(text, match->end) : match->end;
    }
  }

  bool Matches(std::string_view text) const { return Search(text, 0).has_value(); }

 private:
  TextPattern(std::string_view expression, uint32_t options);

  std::optional<ByteRange> Search(std::string_view text, size_t from) const;
  static size_t After(std::string_view text, size_t at);

  std::shared_ptr<const void> code_;
  bool is_native_;  // A system that forbids making code leaves PCRE2 to interpret.
};

}  // namespace ingot
