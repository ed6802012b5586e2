#include "text/aligned_text.h"

#include "base/error.h"
#include "text/characters.h"

namespace ingot {

void AlignedText::Assign(std::string_view original, ByteRange range, bool tracks_origins) {
  bytes = Slice(original, range);
  room = RoomFor(bytes.size());
  origins.resize(tracks_origins ? bytes.size() : 0);
  ByteRange character{};
  for (uint32_t i = 0; i < origins.size(); ++i) {
    if (const uint32_t start = range.start + i; StartsCharacter(bytes[i])) {
      character = {start, static_cast<uint32_t>(start + CharacterSize(bytes[i]))};
    }
    origins[i] = character;
  }
}

AlignedText AlignedText::Part(ByteRange range) const {
  AlignedText part{std::string(Slice(bytes, range))};
  if (!origins.empty())
    part.origins.assign(origins.data() + range.start, origins.data() + range.end);
  return part;
}

void TextEditor::KeepUntil(size_t position) {
  if (new_.bytes.empty()) new_.bytes.reserve(old_.bytes.size() + old_.bytes.size() / 2);
  if (position == cursor_) return;
  new_.bytes.append(old_.bytes, cursor_, position - cursor_);
  if (!old_.origins.empty()) {
    const ByteRange* origins = old_.origins.data();
    new_.origins.insert(new_.origins.end(), origins + cursor_, origins + position);
  }
  cursor_ = position;
}

void TextEditor::Extend(std::string_view bytes) {
  if (new_.bytes.size() + bytes.size() > old_.room)
    throw DataError("the tokenizer makes the text more than 32 times as long, or over 2 GiB");
  new_.bytes += bytes;
}

void TextEditor::Write(std::string_view bytes, size_t origin) {
  Extend(bytes);
  if (!old_.origins.empty()) new_.origins.resize(new_.bytes.size(), old_.origins[origin]);
}

void TextEditor::Replace(std::string_view bytes) {
  Write(bytes, cursor_);
  DropCharacter();
}

void TextEditor::Append(std::string_view bytes) {
  if (cursor_ > 0) return Write(bytes, cursor_ - 1);
  Extend(bytes);
  if (old_.origins.empty()) return;
  new_.origins.resize(new_.bytes.size(), {old_.origins[0].start, old_.origins[0].start});
}

void TextEditor::DropCharacter() { cursor_ += CharacterSize(old_.bytes[cursor_]); }

void TextEditor::Finish() {
  if (cursor_ == 0 && new_.bytes.empty()) return;
  KeepUntil(old_.bytes.size());
  Extend("");
  new_.room = old_.room;
  old_ = std::move(new_);
}

}  // namespace ingot
