#include "text/token_stream.h"

#include <algorithm>

#include "base/error.h"
#include "text/code_points.h"

namespace ingot {

void TokenStream::Tokenize(bool at_end) {
  std::string_view rest = text().substr(tokenized_bytes_);
  if (!at_end && rest.size() < std::min(2 * unsettled_bytes_, kLongestWord + 1)) return;
  if (!at_end) rest = WithoutLastCharacter(rest);
  const Tokens fresh = tokenizer_->Split(rest, options_);
  const size_t count = at_end ? fresh.ids.size() : SettledCount(rest, fresh);

  const auto shift = static_cast<uint32_t>(tokenized_bytes_);
  const int32_t first_word = tokens_.words.empty() ? 0 : tokens_.words.back() + 1;
  for (size_t i = 0; i < count; ++i) {
    tokens_.ids.push_back(fresh.ids[i]);
    tokens_.offsets.push_back({fresh.offsets[i].start + shift, fresh.offsets[i].end + shift});
    tokens_.words.push_back(fresh.words[i] + first_word);
  }
  tokenized_bytes_ += at_end ? rest.size() : count > 0 ? fresh.offsets[count - 1].end : 0;
  unsettled_bytes_ = text_.size() - tokenized_bytes_;
  if (unsettled_bytes_ > kLongestWord) {
    throw DataError("the text goes on for more than {} MiB without a break between words",
                    kLongestWord >> 20);
  }
}

// A cut must be safe both ways. What precedes it cannot change, because all the words that more
// text could alter come after it. What follows it does not depend on what precedes, which is tried
// and not assumed: some tokenizers treat the start of a text as they would no other place.
size_t TokenStream::SettledCount(std::string_view rest, const Tokens& fresh) const {
  constexpr size_t kTries = 16;
  const size_t doubtful = tokenizer_->DoubtfulWords();
  for (size_t token = fresh.ids.size(), words = 0; token > 1 && words < doubtful + kTries;) {
    --token;
    if (fresh.words[token] == fresh.words[token - 1]) continue;
    if (++words > doubtful && RestartsAt(token, rest, fresh)) return token;
  }
  return 0;
}

bool TokenStream::RestartsAt(size_t token, std::string_view rest, const Tokens& fresh) const {
  const uint32_t cut = fresh.offsets[token - 1].end;
  if (cut > fresh.offsets[token].start) return false;
  const Tokens again = tokenizer_->Split(rest.substr(cut), options_);
  return std::ranges::equal(again.ids, std::span(fresh.ids).subspan(token)) &&
         std::ranges::equal(
             again.words, std::span(fresh.words).subspan(token),
             [&](int32_t a, int32_t b) { return a - again.words[0] == b - fresh.words[token]; }) &&
         std::ranges::equal(again.offsets, std::span(fresh.offsets).subspan(token),
                            [&](ByteRange a, ByteRange b) { return a.end + cut == b.end; });
}

size_t TokenStream::Forget(size_t count, size_t most_bytes) {
  const auto drop = [&](auto& items) { items.erase(items.begin(), items.begin() + count); };
  drop(tokens_.ids);
  drop(tokens_.offsets);
  drop(tokens_.words);
  auto bytes = static_cast<uint32_t>(std::min(most_bytes, tokenized_bytes_));
  for (const ByteRange offset : tokens_.offsets) bytes = std::min(bytes, offset.start);
  for (ByteRange& offset : tokens_.offsets) offset = {offset.start - bytes, offset.end - bytes};
  const int32_t first_word = tokens_.words.empty() ? 0 : tokens_.words[0];
  for (int32_t& word : tokens_.words) word -= first_word;
  text_.erase(0, bytes);
  tokenized_bytes_ -= bytes;
  return bytes;
}

}  // namespace ingot
