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
    // These would do work that is not counted, or depend on where a search starts.
    const bool evades_meter =
        item == "\\G" || item == "\\K" || item == "\\X" || rest.starts_with("(*");
    if (item == "\\h" || item == "\\H" ||
        (in_class ? rest.starts_with("&&") || item == "[" || item == "\\W"
                  : repeats_a_count || evades_meter)) {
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

// A pattern is first tried on a short window of the text, with few steps from each place, which
// costs at most a constant for each byte. Nearly every real word is settled so. Only the others
// need the slower code that reports each step.
constexpr size_t kWindow = 128;
constexpr uint32_t kQuickSteps = 64;

// Between characters, and not after a line break, where "^" would take it for the end of the text.
size_t WindowEnd(std::string_view text, size_t from) {
  size_t end = from + kWindow;
  if (end >= text.size()) return text.size();
  while (end > from && (!StartsCharacter(text[end]) || text[end - 1] == '\n')) --end;
  return end;
}

// A step is an item of the pattern, or a byte that it moves over, forwards or back.
struct Meter {
  static int Count(pcre2_callout_block* block, void* meter) {
    auto& [steps_left, at] = *static_cast<Meter*>(meter);
    const size_t steps =
        1 + std::max(at, block->current_position) - std::min(at, block->current_position);
    if (steps > steps_left) return PCRE2_ERROR_CALLOUT;
    steps_left -= steps;
    at = block->current_position;
    return 0;
  }

  size_t& steps_left;
  size_t at;
};

// The usual patterns go over a long run only a few times. A quadratic one,
// such as "\s+$", gets through a run of a few thousand bytes.
size_t StepsFor(std::string_view text) {
  constexpr size_t kPerByte = 64;
  constexpr size_t kGenerousBytes = 4096;
  return kPerByte * text.size() + kGenerousBytes * std::min(text.size() + 1, kGenerousBytes);
}

}  // namespace

// What one thread needs to match with any pattern.
struct TextPattern::Matcher {
  using Context = std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)>;

  static const Matcher& OfThisThread() {
    thread_local const Matcher matcher;
    return matcher;
  }

  static Context WithLimit(uint32_t steps) {
    Context context(pcre2_match_context_create(nullptr), pcre2_match_context_free);
    pcre2_set_match_limit(context.get(), steps);
    return context;
  }

  ByteRange match() const {
    return {static_cast<uint32_t>(range[0]), static_cast<uint32_t>(range[1])};
  }

  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  const PCRE2_SIZE* range = pcre2_get_ovector_pointer(data.get());
  Context quick = WithLimit(kQuickSteps);
  Context metered = WithLimit(UINT32_MAX);
};

class TextPattern::Code {
 public:
  Code(std::string_view expression, uint32_t options, uint32_t modes) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                              options | PCRE2_UTF, &error, &offset, nullptr));
    uint32_t references = 0;
    pcre2_pattern_info(code_.get(), PCRE2_INFO_BACKREFMAX, &references);
    if (!code_ || references > 0) {
      throw DataError("the regular expression {:?} is not supported: {}", expression,
                      code_ ? "it refers back to a group" : Explain(error));
    }
    is_native_ = pcre2_jit_compile(code_.get(), modes) == 0;
  }

  int Run(std::string_view text, size_t from, uint32_t options, pcre2_match_data* data,
          pcre2_match_context* context) const {
    return (is_native_ ? pcre2_jit_match : pcre2_match)(
        code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
        options | PCRE2_NO_UTF_CHECK, data, context);
  }

 private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
  bool is_native_;  // A system that forbids making code leaves PCRE2 to interpret.
};

TextPattern TextPattern::Regex(std::string_view expression) {
  return {InPcreDialect(expression), PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C};
}

TextPattern TextPattern::Literal(std::string_view text) { return {text, PCRE2_LITERAL}; }

TextPattern::TextPattern(std::string_view expression, uint32_t options)
    : quick_(
          std::make_shared<Code>(expression, options, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD)),
      metered_(std::make_shared<Code>(
          expression,
          options | PCRE2_AUTO_CALLOUT | PCRE2_NO_START_OPTIMIZE | PCRE2_USE_OFFSET_LIMIT,
          PCRE2_JIT_COMPLETE)) {}

TextPattern::Scan::Scan(const TextPattern& pattern, std::string_view text)
    : pattern_(pattern),
      text_(text),
      matcher_(Matcher::OfThisThread()),
      steps_left_(StepsFor(text)) {}

std::optional<ByteRange> TextPattern::Scan::Search(size_t from) {
  while (from <= text_.size()) {
    const size_t end = WindowEnd(text_, from);
    const bool is_last = end == text_.size();
    const int result =
        pattern_.quick_->Run(text_.substr(0, end), from, is_last ? 0 : PCRE2_PARTIAL_HARD,
                             matcher_.data.get(), matcher_.quick.get());
    if (result >= 0 && (is_last || matcher_.range[0] < end)) return matcher_.match();
    if (result == PCRE2_ERROR_NOMATCH && is_last) break;
    size_t unsettled = from;  // No match starts before it.
    if (result == PCRE2_ERROR_NOMATCH) unsettled = end;
    if (result >= 0 || result == PCRE2_ERROR_PARTIAL) unsettled = matcher_.range[0];
    if (unsettled == from && SearchMetered(from, end)) return matcher_.match();
    from = unsettled == from ? After(text_, end) : unsettled;
  }
  return std::nullopt;
}

bool TextPattern::Scan::SearchMetered(size_t first, size_t last) {
  Meter meter{steps_left_, first};
  pcre2_set_callout(matcher_.metered.get(), Meter::Count, &meter);
  pcre2_set_offset_limit(matcher_.metered.get(), last);
  const int result =
      pattern_.metered_->Run(text_, first, 0, matcher_.data.get(), matcher_.metered.get());
  if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
  if (result != PCRE2_ERROR_CALLOUT)
    throw DataError("the tokenizer's pattern fails on the text: {}", Explain(result));
  throw DataError("the tokenizer's pattern takes more than its limit of {} steps on {} bytes",
                  StepsFor(text_), text_.size());
}

size_t TextPattern::After(std::string_view text, size_t at) {
  return at + (at < text.size() ? CharacterSize(text[at]) : 1);
}

}  // namespace ingot
