#pragma once

#include <memory>

#include "text/added_tokens.h"
#include "text/normalizer.h"
#include "text/post_processor.h"
#include "text/pre_tokenizer.h"
#include "text/tokenizer.h"
#include "text/word_model.h"

namespace ingot {

// The stages of a tokenizer, and a text's way through them.
struct Pipeline {
  static void Compile(TokenizerDescription description, Container& container);
  explicit Pipeline(const Container& container);

  Tokens Split(std::string_view text, const SplitOptions& options) const;
  // Cutting a text can change the words that an added token would have covered, and the few that a
  // pattern looks ahead over.
  size_t DoubtfulWords() const { return added_tokens.longest() + 8; }

  Json settings;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  Vocabulary vocabulary;
  std::unique_ptr<WordModel> model;
  AddedTokens added_tokens;
  PostProcessor post_processor;
  bool splits_special;  // Whether special tokens are always text.
  bool cuts_left;       // Whether truncation keeps the end of a text.
};

}  // namespace ingot
