#pragma once

// What the tasks that point into a text of any length share.

#include <absl/functional/function_ref.h>

#include <span>
#include <string_view>
#include <vector>

#include "ingot/tasks.h"
#include "text/token_stream.h"

namespace ingot {

// The tokens from `first` to `end` of one document.
struct Window {
  size_t document;
  size_t first;
  size_t end;
};

// A text with its tokens, and where they stand in it.
class Document : public TokenStream {
 public:
  using TokenStream::TokenStream;
  // All of a text at once.
  Document(const Tokenizer& tokenizer, std::string_view text);

  size_t size() const { return tokens().ids.size(); }
  std::span<const int32_t> Ids(const Window& window) const {
    return std::span(tokens().ids).subspan(window.first, window.end - window.first);
  }
  // Covers the tokens with windows of at most `room`, of which neighbours share `stride`.
  void AddWindows(size_t document, size_t room, size_t stride, std::vector<Window>& windows) const;

  // The first token of the word that `token` is in, and the one after its last. The search
  // stops at `limit`.
  size_t WordStart(size_t token, size_t limit) const;
  size_t WordEnd(size_t token, size_t limit) const;
  // Of the tokens from `first` to `end`, without white space at either end.
  ByteRange Span(size_t first, size_t end) const;
  std::string_view Text(ByteRange range) const {
    return text().substr(range.start, range.end - range.start);
  }

 private:
  bool ContinuesWord(size_t token) const;
};

// Turns byte offsets, which must not fall, into the caller's units.
class OffsetCounter {
 public:
  OffsetCounter(std::string_view text, Offsets unit) : text_(text), unit_(unit) {}
  size_t At(size_t byte);

 private:
  std::string_view text_;
  Offsets unit_;
  size_t byte_ = 0;
  size_t count_ = 0;
};

// Calls `work` on runs of inputs whose tokens are few enough to hold at once.
void ForEachGroup(size_t inputs, absl::FunctionRef<size_t(size_t)> bytes_of,
                  absl::FunctionRef<void(size_t first, size_t end)> work);

// Refuses a stride that leaves windows of `room` tokens no way forward.
void RequireStride(size_t stride, size_t room);

}  // namespace ingot
