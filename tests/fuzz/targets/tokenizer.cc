// An object of a "tokenizer.json" or a "vocab.txt", a "config", and a "text" to tokenise.

#include "text/tokenizer.h"

#include "json_mutator.h"
#include "text/token_stream.h"

namespace ingot::fuzz {
namespace {

void Use(const Tokenizer& tokenizer, const std::string& text) {
  const Tokens tokens = tokenizer.Split(text, {.offsets = true});
  for (const ByteRange offset : tokens.offsets) {
    if (offset.start > offset.end || offset.end > text.size()) abort();
  }
  if (tokenizer.Split(text).ids != tokens.ids) abort();
  Try([&] { tokenizer.Encode(text, 5); });
  Try([&] { tokenizer.Decode(tokenizer.EncodePair(text, text, 12).ids, true); });
  for (const int32_t id : tokens.ids) tokenizer.ContinuesWord(id);

  TokenStream stream(tokenizer, false);
  for (size_t at = 0; at < text.size(); at += 40) {
    stream.Append(std::string_view(text).substr(at, 40));
    stream.Tokenize(at + 40 >= text.size());
  }
}

}  // namespace

void Take(std::string_view input) {
  const Json files = Json::parse(input, nullptr, false).is_discarded()
                         ? Json{{"tokenizer.json", input}}
                         : ParseJson(input);
  TokenizerFiles paths{.config = Find<Json>(files, "config").value_or(Json::object())};
  if (const auto json = Find<Json>(files, "tokenizer.json")) {
    paths.tokenizer_json = Scratch().Write(
        "tokenizer.json", json->is_string() ? json->get<std::string>() : json->dump());
  } else {
    paths.vocab_txt = Scratch().Write("vocab.txt", Require<std::string>(files, "vocab.txt"));
  }
  Container tables;
  Tokenizer::Compile(paths, tables);
  Use(Tokenizer(tables), Require<std::string>(files, "text"));
}

std::string Mutated(std::string_view input, Chance& chance) {
  Json files;
  if (chance.OneIn(3) || !Try([&] { files = ParseJson(input); }) ||
      !files.contains("tokenizer.json"))
    return MutatedJson(input, chance);
  Mutate(files["tokenizer.json"], chance);
  return files.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ingot::fuzz
