#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"
#include "text/tokenizer.h"
#include "text/trie.h"

namespace ingot {

// What a tokenizer's files say, in one form.
struct TokenizerDescription {
  // The small parts of tokenizer.json. "model" has a "type", and neither vocabulary nor merges.
  // "normalizer", "pre_tokenizer", "post_processor" and "decoder" are each a flat list.
  Json settings;
  Json added_tokens = Json::array();
  std::vector<Trie::Entry> vocabulary;
  std::vector<double> scores;  // Unigram's, by id.
  std::vector<std::pair<std::string_view, std::string_view>> merges;
  std::shared_ptr<const void> owner;  // Of the strings.
};

TokenizerDescription ReadTokenizerJson(std::string_view text);
// BERT's pipeline around a list of tokens, one a line.
TokenizerDescription ReadVocabTxt(std::string_view text, const Json& config);

// Applies what transformers takes from tokenizer_config.json in preference to tokenizer.json.
void ApplyConfig(const Json& config, TokenizerDescription& description);

}  // namespace ingot
