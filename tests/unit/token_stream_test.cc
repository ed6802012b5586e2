#include "text/token_stream.h"

#include <gtest/gtest.h>

#include <random>

#include "scratch_folder.h"

namespace ingot {
namespace {

// Letter case, contractions and runs of white space each make this pattern look ahead.
constexpr const char* kPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lo}]*[\p{Ll}\p{Lo}]+(?:'ll)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lo}]+)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

Container Tables(const Json& pre_tokenizer) {
  Json description = ParseJson(R"({
    "added_tokens": [{"id": 9, "content": "<a 1>", "special": false, "normalized": false,
                      "lstrip": true, "rstrip": false, "single_word": false}],
    "model": {"type": "BPE", "unk_token": "?", "merges": ["a a", "1 1"], "vocab":
              {"?": 0, "a": 1, "A": 2, "1": 3, "l": 4, "Ġ": 5, "▁": 6, "aa": 7, "11": 8}}})");
  description["pre_tokenizer"] = pre_tokenizer;
  const ScratchFolder folder;
  Container tables;
  Tokenizer::Compile({folder.Write("tokenizer.json", description.dump())}, tables);
  return tables;
}

std::string RandomText(std::mt19937& chance, bool has_spaces) {
  const std::vector<std::string> parts{"a", "AA", "中", "1",  "11111", "'l",    "l",  "😀",
                                       "/", ".",  " ",  "\n", "    ",  "<a 1>", "<a "};
  std::string text;
  while (text.size() < 4000) text += parts[chance() % (has_spaces ? parts.size() : 10)];
  return text;
}

TEST(TokenStream, GivesTheWholeTextsTokensWhereverItIsCut) {
  const struct {
    Json pre_tokenizer;
    bool has_spaces;
  } cases[] = {
      {{{"type", "Split"}, {"pattern", {{"Regex", kPattern}}}}, true},
      {{{"type", "Split"}, {"pattern", {{"Regex", kPattern}}}}, false},
      {{{"type", "BertPreTokenizer"}}, false},
      {{{"type", "ByteLevel"}, {"add_prefix_space", true}}, true},
      {{{"type", "Metaspace"}, {"replacement", "▁"}, {"prepend_scheme", "first"}}, true},
  };
  std::mt19937 chance(0);
  for (const auto& [pre_tokenizer, has_spaces] : cases) {
    SCOPED_TRACE(pre_tokenizer.dump());
    const Container tables = Tables(pre_tokenizer);
    const Tokenizer tokenizer(tables);
    for (int round = 0; round < 20; ++round) {
      const std::string text = RandomText(chance, has_spaces);
      const Tokens whole = tokenizer.Split(text, {.offsets = true});
      TokenStream stream(tokenizer, false);
      size_t next = 0;
      for (size_t at = 0, forgotten = 0; at < text.size();) {
        const size_t size = 1 + chance() % 40;
        stream.Append(text.substr(at, size));
        at += size;
        stream.Tokenize(at >= text.size());
        const Tokens& tokens = stream.tokens();
        for (size_t i = 0; i < tokens.ids.size(); ++i, ++next) {
          ASSERT_EQ(tokens.ids[i], whole.ids.at(next));
          ASSERT_EQ(tokens.offsets[i].start + forgotten, whole.offsets[next].start);
          ASSERT_EQ(tokens.offsets[i].end + forgotten, whole.offsets[next].end);
        }
        forgotten += stream.Forget(tokens.ids.size(), SIZE_MAX);
        ASSERT_LT(stream.text().size(), text.size() / 2);
      }
      EXPECT_EQ(next, whole.ids.size());
    }
  }
}

}  // namespace
}  // namespace ingot
