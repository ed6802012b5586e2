#include "compile/cache.h"
#include "hub/model_files.h"
#include "ingot/tokenizer.h"
#include "tasks/description.h"
#include "text/code_points.h"
#include "text/tokenizer.h"

namespace ingot {
namespace {

Container LoadTables(ModelFiles files) {
  const CacheEntry entry(files.address() + "\ntokenizer", files.commit());
  if (auto cached = entry.Open()) return *std::move(cached);
  Container tables;
  Tokenizer::Compile(FetchTokenizer(files, ""), tables);
  return entry.Store(std::move(tables), files.sources());
}

}  // namespace

struct ModelTokenizer::State {
  explicit State(Container compiled) : tables(std::move(compiled)), tokenizer(tables) {}

  Container tables;
  Tokenizer tokenizer;
};

ModelTokenizer::ModelTokenizer(const std::string& name, const std::string& revision)
    : state_(At(name, [&] { return std::make_shared<State>(LoadTables({name, revision})); })) {}

TokenizedText ModelTokenizer::Split(std::string_view text) const {
  Tokens tokens = state_->tokenizer.Split(text, {.offsets = true});
  TokenizedText result{std::move(tokens.ids)};
  CodePointCounter starts(text);
  CodePointCounter ends(text);
  for (const auto [start, end] : tokens.offsets) {
    result.offsets.emplace_back(starts.Before(start), ends.Before(end));
  }
  return result;
}

ModelInput ModelTokenizer::Encode(std::string_view text, std::optional<std::string_view> pair,
                                  size_t max_tokens) const {
  Encoding encoding = pair ? state_->tokenizer.EncodePair(text, *pair, max_tokens)
                           : state_->tokenizer.Encode(text, max_tokens);
  return {std::move(encoding.ids), std::move(encoding.type_ids), encoding.truncated};
}

std::string ModelTokenizer::Decode(int32_t id) const { return state_->tokenizer.Decode(id); }

}  // namespace ingot
