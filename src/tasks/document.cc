#include "tasks/document.h"

#include <algorithm>

#include "base/error.h"
#include "tasks/characters.h"
#include "text/code_points.h"

namespace ingot {

Offsets ParseOffsets(std::string_view name) {
  if (name == "code_points") return Offsets::kCodePoints;
  if (name == "bytes") return Offsets::kBytes;
  if (name == "utf16") return Offsets::kUtf16;
  throw UsageError("offsets must be code_points, bytes or utf16, not {:?}", name);
}

Document::Document(const Tokenizer& tokenizer, std::string_view text)
    : TokenStream(tokenizer, /*special_tokens_are_text=*/false) {
  Append(text);
  Tokenize(/*at_end=*/true);
}

void Document::AddWindows(size_t document, size_t room, size_t stride,
                          std::vector<Window>& windows) const {
  for (size_t first = 0, end = 0; end < size(); first += room - stride) {
    end = std::min(first + room, size());
    windows.push_back({document, first, end});
  }
}

// A tokenizer that splits only at spaces calls "Paris," one word, and a Chinese sentence too. So
// the pieces of its words are joined only where a letter meets a letter.
bool Document::ContinuesWord(size_t token) const {
  if (tokens().words[token] != tokens().words[token - 1]) return false;
  const ByteRange before = Span(token - 1, token);
  const uint32_t start = tokens().offsets[token].start;
  return tokenizer().ContinuesWord(tokens().ids[token]) || before.start == before.end ||
         start < before.end || IsInsideWord(text(), start);
}

size_t Document::WordStart(size_t token, size_t limit) const {
  while (token > limit && ContinuesWord(token)) --token;
  return token;
}

size_t Document::WordEnd(size_t token, size_t limit) const {
  size_t end = token + 1;
  while (end < limit && ContinuesWord(end)) ++end;
  return end;
}

ByteRange Document::Span(size_t first, size_t end) const {
  const uint32_t start = tokens().offsets[first].start;
  return Trimmed(text(), {start, std::max(start, tokens().offsets[end - 1].end)});
}

size_t OffsetCounter::At(size_t byte) {
  if (unit_ == Offsets::kBytes) return byte;
  for (; byte_ < byte; ++byte_) {
    const bool takes_a_pair =
        unit_ == Offsets::kUtf16 && static_cast<uint8_t>(text_[byte_]) >= 0xF0;
    count_ += (StartsCharacter(text_[byte_]) ? 1 : 0) + (takes_a_pair ? 1 : 0);
  }
  return count_;
}

void ForEachGroup(size_t inputs, absl::FunctionRef<size_t(size_t)> bytes_of,
                  absl::FunctionRef<void(size_t, size_t)> work) {
  constexpr size_t kBytesPerGroup = size_t{1} << 20;
  constexpr size_t kOverheadPerInput = 128;
  for (size_t first = 0, end = 0; first < inputs; first = end) {
    for (size_t bytes = 0; end < inputs && bytes < kBytesPerGroup; ++end) {
      bytes += bytes_of(end) + kOverheadPerInput;
    }
    work(first, end);
  }
}

void RequireStride(size_t stride, size_t room) {
  if (stride >= room) {
    throw UsageError("stride must be less than the {} tokens that a window has room for", room);
  }
}

}  // namespace ingot
