#include "text/pre_tokenizer.h"

#include <absl/strings/ascii.h>

#include <map>

#include "text/characters.h"
#include "text/component.h"

namespace ingot {
namespace {

using Words = PreTokenizer::Words;

// What becomes of a delimiter.
enum class Behavior { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

Behavior BehaviorOf(const Json& component) {
  const std::map<std::string, Behavior> behaviors = {
      {"Removed", Behavior::kRemoved},
      {"Isolated", Behavior::kIsolated},
      {"MergedWithPrevious", Behavior::kMergedWithPrevious},
      {"MergedWithNext", Behavior::kMergedWithNext},
      {"Contiguous", Behavior::kContiguous}};
  const auto name = Find<std::string>(component, "behavior").value_or("Isolated");
  if (!behaviors.contains(name)) throw Unsupported("behavior", name);
  return behaviors.at(name);
}

// Takes the stretches of one word in order, and makes the new words from them.
class Cutter {
 public:
  Cutter(Behavior behavior, uint32_t start, Words& words)
      : behavior_(behavior), start_(start), end_(start), words_(words) {}

  void Take(uint32_t end, bool is_delimiter) {
    if (!Joins(is_delimiter)) Flush();
    if (is_delimiter && behavior_ == Behavior::kRemoved) start_ = end;
    end_ = end;
    after_delimiter_ = is_delimiter;
  }

  void Flush() {
    if (start_ < end_) words_.push_back({start_, end_});
    start_ = end_;
  }

  uint32_t end() const { return end_; }

 private:
  bool Joins(bool is_delimiter) const {
    if (behavior_ == Behavior::kMergedWithPrevious) return is_delimiter && !after_delimiter_;
    if (behavior_ == Behavior::kMergedWithNext) return !is_delimiter && after_delimiter_;
    return behavior_ == Behavior::kContiguous && is_delimiter == after_delimiter_;
  }

  Behavior behavior_;
  uint32_t start_;
  uint32_t end_;
  bool after_delimiter_ = false;
  Words& words_;
};

// `matcher` has TextPattern's ForEachMatch(). With `invert`, the delimiters are what it skips.
template <class Matcher>
auto SplitBy(const Matcher& matcher, Behavior behavior, bool invert = false) {
  return [=](AlignedText& text, Words& words) {
    Words finer;
    finer.reserve(text.bytes.size() / 4 + 4);
    for (const ByteRange word : words) {
      Cutter cutter(behavior, word.start, finer);
      matcher.ForEachMatch(Slice(text.bytes, word), [&](ByteRange match) {
        if (word.start + match.start > cutter.end()) cutter.Take(word.start + match.start, invert);
        cutter.Take(word.start + match.end, !invert);
      });
      if (word.end > cutter.end()) cutter.Take(word.end, invert);
      cutter.Flush();
    }
    words = std::move(finer);
  };
}

// Matches each character that passes a test.
template <class Test>
struct Each {
  void ForEachMatch(std::string_view text, auto found) const {
    for (size_t at = 0; at < text.size();) {
      const auto start = static_cast<uint32_t>(at);
      if (test(NextCharacter(text, at))) found(ByteRange{start, static_cast<uint32_t>(at)});
    }
  }

  Test test;
};

constexpr Each kWhitespace{[](char32_t c) { return IsWhitespace(c); }};
constexpr Each kPunctuation{
    [](char32_t c) { return c < 0x80 ? absl::ascii_ispunct(c) : IsPunctuation(c); }};
constexpr Each kDigits{[](char32_t c) { return IsNumeric(c); }};

// Turns spaces into `mark`, and makes a word start with it as Metaspace's `scheme` says.
auto MarkSpaces(std::string mark, const std::string& scheme) {
  return [mark = std::move(mark), always = scheme == "always", first = scheme == "first"](
             AlignedText& text, Words& words) {
    TextEditor editor(text);
    for (ByteRange& word : words) {
      const std::string_view bytes = Slice(text.bytes, word);
      const auto new_start = static_cast<uint32_t>(editor.written());
      editor.DropUntil(word.start);
      if ((always || (first && text.origins[word.start].start == 0)) && bytes[0] != ' ' &&
          !bytes.starts_with(mark)) {
        editor.Prepend(mark);
      }
      for (uint32_t at = word.start; at < word.end; ++at) {
        if (text.bytes[at] != ' ') continue;
        editor.KeepUntil(at);
        editor.Replace(mark);
      }
      editor.KeepUntil(word.end);
      word = {new_start, static_cast<uint32_t>(editor.written())};
    }
    editor.DropUntil(text.bytes.size());
    editor.Finish();
  };
}

}  // namespace

PreTokenizer::PreTokenizer(const Json& components) {
  for (const Json& component : components) Add(component);
}

void PreTokenizer::Add(const Json& component) {
  const auto add = [&](auto step) { steps_.emplace_back(std::move(step)); };
  const auto flag = [&](const char* key, bool usual) {
    return Find<bool>(component, key).value_or(usual);
  };
  const std::string type = TypeOf(component);
  if (is_byte_level_) {
    throw DataError("the pre-tokenizer {:?} is not supported after ByteLevel", type);
  }
  if (type == "BertPreTokenizer") {
    add(SplitBy(kWhitespace, Behavior::kRemoved));
    add(SplitBy(kPunctuation, Behavior::kIsolated));
  } else if (type == "WhitespaceSplit") {
    add(SplitBy(kWhitespace, Behavior::kRemoved));
  } else if (type == "Whitespace") {
    add(SplitBy(TextPattern::Regex(R"([\w\p{Join_Control}]+|[^\w\p{Join_Control}\s]+)"),
                Behavior::kRemoved, true));
  } else if (type == "Punctuation") {
    add(SplitBy(kPunctuation, BehaviorOf(component)));
  } else if (type == "Digits") {
    add(SplitBy(kDigits,
                flag("individual_digits", false) ? Behavior::kIsolated : Behavior::kContiguous));
  } else if (type == "Split") {
    add(SplitBy(PatternOf(component), BehaviorOf(component), flag("invert", false)));
  } else if (type == "Metaspace") {
    const auto mark = Require<std::string>(component, "replacement");
    if (CountCharacters(mark) != 1) throw Unsupported("Metaspace replacement", mark);
    needs_origins_ = needs_origins_ || PrependSchemeOf(component) == "first";
    add(MarkSpaces(mark, PrependSchemeOf(component)));
    const Each marks{[code = CharacterAt(mark, 0)](char32_t c) { return c == code; }};
    if (flag("split", true)) add(SplitBy(marks, Behavior::kMergedWithNext));
  } else if (type == "ByteLevel") {
    is_byte_level_ = true;
    if (flag("add_prefix_space", true)) add(MarkSpaces(" ", "always"));
    if (!flag("use_regex", true)) return;
    // GPT-2's pattern, which the format implies.
    add(SplitBy(TextPattern::Regex(R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+)"
                                   R"(|\s+(?!\S)|\s+)"),
                Behavior::kIsolated));
  } else {
    throw Unsupported("pre-tokenizer", type);
  }
}

}  // namespace ingot
