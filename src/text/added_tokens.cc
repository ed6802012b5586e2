#include "text/added_tokens.h"

#include <algorithm>
#include <deque>

#include "text/characters.h"
#include "text/component.h"

namespace ingot {
namespace {

bool IsWordCharacterAt(std::string_view text, size_t at) {
  static const TextPattern word = TextPattern::Regex(R"([\w\p{Join_Control}])");
  return word.Matches(text.substr(at, CharacterSize(text[at])));
}

bool TouchesWord(std::string_view text, size_t start, size_t end) {
  return (start > 0 && IsWordCharacterAt(text, PreviousStart(text, start))) ||
         (end < text.size() && IsWordCharacterAt(text, end));
}

}  // namespace

void AddedTokens::Compile(const Json& tokens, const Normalizer& normalizer,
                          const Vocabulary& vocabulary, Container& container) {
  std::vector<Token> table;
  std::string contents;
  std::deque<AlignedText> keys;
  std::vector<Trie::Entry> original;
  std::vector<Trie::Entry> normalized;
  for (const Json& token : tokens) {
    const auto is_on = [&](const char* key) { return Find<bool>(token, key) == true; };
    AlignedText& key = keys.emplace_back(Require<std::string>(token, "content"));
    const int64_t id = vocabulary.IdOf(key.bytes).value_or(Require<int32_t>(token, "id"));
    if (id < 0) throw DataError("the added token {:?} has the id {}", key.bytes, id);
    const auto start = static_cast<uint32_t>(contents.size());
    contents += key.bytes;
    const bool is_normalized = Find<bool>(token, "normalized").value_or(!is_on("special"));
    if (is_normalized) normalizer.Apply(key);
    RequireShortToken(key.bytes);
    (is_normalized ? normalized : original).push_back({key.bytes, static_cast<int>(table.size())});
    table.push_back({static_cast<int32_t>(id),
                     {start, static_cast<uint32_t>(contents.size())},
                     is_on("special"),
                     is_on("single_word"),
                     is_on("lstrip"),
                     is_on("rstrip")});
  }
  container.Keep("added tokens", std::move(table));
  container.Keep("added contents", std::move(contents));
  container.Keep("added original", Trie::Build(std::move(original)));
  container.Keep("added normalized", Trie::Build(std::move(normalized)));
}

AddedTokens::AddedTokens(const Container& container)
    : tokens_(container.Array<Token>("added tokens")),
      contents_(container.Text("added contents")),
      original_(container.Array<Trie::Unit>("added original")),
      normalized_(container.Array<Trie::Unit>("added normalized")) {
  for (const Token& token : tokens_) {
    longest_ = std::max(longest_, Slice(contents_, token.content).size());
  }
}

void AddedTokens::Split(std::string_view text, Stage stage, bool skips_special,
                        std::vector<Stretch>& stretches) const {
  const Trie trie = stage == Stage::kOriginal ? original_ : normalized_;
  const auto size = static_cast<uint32_t>(text.size());
  stretches.clear();
  uint32_t done = 0;
  for (uint32_t at = trie.empty() ? size : 0; at < size;) {
    const Trie::Match match = trie.LongestPrefix({&text[at], size - at});
    if (match.size == 0) {
      ++at;
      continue;
    }
    ByteRange range{at, at + match.size};
    at = range.end;
    const Token& token = tokens_[match.id];
    if (token.is_special && skips_special) continue;
    if (token.is_whole_word && TouchesWord(text, range.start, range.end)) continue;
    if (token.takes_left) {
      const std::string_view before = text.substr(done, std::max(range.start, done) - done);
      range.start = done + SkipWhitespaceBack(before, before.size());
    }
    if (token.takes_right) range.end = SkipWhitespace(text, std::max(range.end, done));
    if (done < range.start) stretches.push_back({{done, range.start}});
    if (range.start < range.end) stretches.push_back({range, token.id});
    done = range.end;
  }
  if (done < size) stretches.push_back({{done, size}});
}

std::optional<int32_t> AddedTokens::IdOf(std::string_view content) const {
  for (const Token& token : tokens_) {
    if (Slice(contents_, token.content) == content) return token.id;
  }
  return std::nullopt;
}

bool AddedTokens::IsSpecial(int32_t id) const {
  const auto token = std::ranges::find(tokens_, id, &Token::id);
  return token != tokens_.end() && token->is_special;
}

std::optional<std::string_view> AddedTokens::ContentOf(int32_t id) const {
  const auto found = std::ranges::find(tokens_, id, &Token::id);
  return found == tokens_.end() ? std::nullopt : std::optional(Slice(contents_, found->content));
}

}  // namespace ingot
