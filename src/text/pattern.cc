#include "text/pattern.h"

#include <absl/strings/ascii.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "text/characters.h"

namespace ingot {
namespace {

// Rewrites what the two dialects read differently, or refuses it.
std::string InPcreDialect(std::string_view expression) {
  constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  std::string result;
  bool in_class = false;
  for (size_t at = 0; at < expression.size();) {
    const std::string_view rest = expression.substr(at);
    const std::string_view item = rest.substr(0, rest[0] == '\\' ? 2 : 1);
    const bool repeats_a_count =
        rest.starts_with("}+") && at > 0 && absl::ascii_isdigit(expression[at - 1]);
    if (item == "\\h" || item == "\\H" ||
        (in_class ? rest.starts_with("&&") || item == "[" || item == "\\W" : repeats_a_count)) {
      throw DataError("{:?} in the regular expression {:?} is not supported", rest.substr(0, 2),
                      expression);
    }
    if (item == "\\s" || item == "\\S") {
      result += item == "\\s" ? "\\p{White_Space}" : "\\P{White_Space}";
    } else if (item == "\\w" || item == "\\W") {
      result += in_class ? kWord : fmt::format("[{}{}]", item == "\\W" ? "^" : "", kWord);
    } else {
      result += item;
    }
    in_class = item == "[" || (in_class && item != "]");
    at += item.size();
  }
  return result;
}

std::string Explain(int code) {
  std::array<PCRE2_UCHAR, 128> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// What one thread needs to match with any pattern.
struct Matcher {
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
  const PCRE2_SIZE* range = pcre2_get_ovector_pointer(data.get());
};

}  // namespace

TextPattern TextPattern::Regex(std::string_view expression) {
  return {InPcreDialect(expression), PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C};
}

TextPattern TextPattern::Literal(std::string_view text) { return {text, PCRE2_LITERAL}; }

TextPattern::TextPattern(std::string_view expression, uint32_t options) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                    options | PCRE2_UTF, &error, &offset, nullptr);
  if (code == nullptr) {
    throw DataError("the regular expression {:?} is not supported: {}", expression, Explain(error));
  }
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  is_native_ = pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0;
}

std::optional<ByteRange> TextPattern::Search(std::string_view text, size_t from) const {
  thread_local const Matcher per_thread;
  const Matcher& matcher = per_thread;
  // Enough for one very long word, and too few for a pattern whose time is exponential.
  constexpr size_t kStepsPerByte = 256;
  pcre2_set_match_limit(matcher.context.get(),
                        std::min<size_t>(kStepsPerByte * (text.size() - from + 256), UINT32_MAX));
  const int result = (is_native_ ? pcre2_jit_match : pcre2_match)(
      static_cast<const pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()),
      text.size(), from, PCRE2_NO_UTF_CHECK, matcher.data.get(), matcher.context.get());
  if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (result < 0) throw DataError("the tokenizer's pattern fails on the text: {}", Explain(result));
  return ByteRange{static_cast<uint32_t>(matcher.range[0]),
                   static_cast<uint32_t>(matcher.range[1])};
}

size_t TextPattern::After(std::string_view text, size_t at) {
  return at + (at < text.size() ? CharacterSize(text[at]) : 1);
}

}  // namespace ingot
