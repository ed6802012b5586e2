#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokens.h"

namespace ingot {

// A text on its way through the pipeline, which remembers where its characters came from.
struct AlignedText {
  std::string bytes;
  // For each byte, the character of the original that it stands for. Empty if nobody asked.
  std::vector<ByteRange> origins;
  // How long edits may make it. NFKD makes a text up to 11 times as long.
  size_t room = RoomFor(bytes.size());

  static size_t RoomFor(size_t size) { return std::min<size_t>(32 * size + 1024, INT32_MAX); }

  // The part `range` of an original text.
  void Assign(std::string_view original, ByteRange range, bool tracks_origins);
  AlignedText Part(ByteRange range) const;
  ByteRange OriginOf(ByteRange range) const {
    return {origins[range.start].start, origins[range.end - 1].end};
  }
};

inline std::string_view Slice(std::string_view text, ByteRange range) {
  return {text.data() + range.start, range.end - range.start};
}

// Rewrites a text from left to right. The old text stays readable until Finish().
class TextEditor {
 public:
  explicit TextEditor(AlignedText& text) : old_(text) {}

  // Each moves the cursor to the byte `position` of the old text.
  void KeepUntil(size_t position);
  void DropUntil(size_t position) { cursor_ = position; }

  // Writes `bytes` in place of the character at the cursor.
  void Replace(std::string_view bytes);
  // Each writes `bytes`, as part of the character before the cursor or of the one after it.
  void Append(std::string_view bytes);
  void Prepend(std::string_view bytes) { Write(bytes, cursor_); }
  void DropCharacter();

  size_t written() const { return new_.bytes.size(); }
  // Keeps the rest. A text without edits is never copied.
  void Finish();

 private:
  void Extend(std::string_view bytes);
  void Write(std::string_view bytes, size_t origin);

  AlignedText& old_;
  AlignedText new_;
  size_t cursor_ = 0;
};

}  // namespace ingot
