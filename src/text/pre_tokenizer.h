#pragma once

#include <functional>
#include <vector>

#include "base/json.h"
#include "text/aligned_text.h"

namespace ingot {

// Cuts a normalised text into words, which no token crosses.
class PreTokenizer {
 public:
  // Ranges of a text, in order and none empty.
  using Words = std::vector<ByteRange>;

  explicit PreTokenizer(const Json& components);

  // Whether the model's alphabet is bytes. They stay as they are here: the vocabulary is what gets
  // translated, once.
  bool is_byte_level() const { return is_byte_level_; }
  bool needs_origins() const { return needs_origins_; }

  // Splits `words` further. It may rewrite them, and then drops the text between them.
  void Apply(AlignedText& text, Words& words) const {
    for (const auto& step : steps_) step(text, words);
  }

 private:
  void Add(const Json& component);

  std::vector<std::function<void(AlignedText&, Words&)>> steps_;
  bool is_byte_level_ = false;
  bool needs_origins_ = false;
};

}  // namespace ingot
