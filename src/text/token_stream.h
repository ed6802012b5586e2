#pragma once

#include <string>
#include <string_view>

#include "text/tokenizer.h"

namespace ingot {

// Tokenises a text that arrives in pieces, and gives the tokens that the whole of it would give.
// Its start can be forgotten, so a text of any length needs little memory.
class TokenStream {
 public:
  // No token can be settled inside one word, so this bounds what is held.
  static constexpr size_t kLongestWord = size_t{4} << 20;

  TokenStream() = default;
  TokenStream(const Tokenizer& tokenizer, bool special_tokens_are_text)
      : tokenizer_(&tokenizer),
        options_{.offsets = true, .special_tokens_are_text = special_tokens_are_text} {}

  // A piece may end anywhere, even inside a character.
  void Append(std::string_view bytes) { text_ += bytes; }
  // Adds the tokens that no later piece can change, which at the text's end is all of them.
  void Tokenize(bool at_end);
  // Drops the first `count` tokens, and at most `most_bytes` of the text before the others. Returns
  // the bytes dropped; indices and offsets then count from what is left.
  size_t Forget(size_t count, size_t most_bytes);

  const Tokenizer& tokenizer() const { return *tokenizer_; }
  std::string_view text() const { return text_; }
  const Tokens& tokens() const { return tokens_; }

 private:
  size_t SettledCount(std::string_view rest, const Tokens& fresh) const;
  bool RestartsAt(size_t token, std::string_view rest, const Tokens& fresh) const;

  const Tokenizer* tokenizer_ = nullptr;
  SplitOptions options_;
  std::string text_;
  Tokens tokens_;
  size_t tokenized_bytes_ = 0;
  // What was left over last time. Waiting for as much again keeps a long word's cost linear.
  size_t unsettled_bytes_ = 0;
};

}  // namespace ingot
