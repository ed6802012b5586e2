#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/container.h"
#include "base/json.h"
#include "text/normalizer.h"
#include "text/trie.h"
#include "text/vocabulary.h"

namespace ingot {

// Tokens that are found in a text before it is cut into words: some in the text as given, and the
// others once it is normalised.
class AddedTokens {
 public:
  enum class Stage { kOriginal, kNormalized };

  // An added token, or the text between two.
  struct Stretch {
    ByteRange range;
    std::optional<int32_t> id;
  };

  static void Compile(const Json& tokens, const Normalizer& normalizer,
                      const Vocabulary& vocabulary, Container& container);
  explicit AddedTokens(const Container& container);

  // Replaces `stretches` with those of `text`, none of them empty.
  void Split(std::string_view text, Stage stage, bool skips_special,
             std::vector<Stretch>& stretches) const;

  std::optional<int32_t> IdOf(std::string_view content) const;
  std::optional<std::string_view> ContentOf(int32_t id) const;
  bool IsSpecial(int32_t id) const;
  // In bytes.
  size_t longest() const { return longest_; }

 private:
  struct Token {
    int32_t id;
    ByteRange content;
    bool is_special;
    bool is_whole_word;
    bool takes_left;  // The whitespace on that side.
    bool takes_right;
  };

  std::span<const Token> tokens_;
  std::string_view contents_;
  Trie original_;  // These give an index of tokens_.
  Trie normalized_;
  size_t longest_ = 0;
};

}  // namespace ingot
