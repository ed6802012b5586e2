#include "mlir/text_stream.h"

#include <algorithm>

namespace ingot::mlir {
namespace {

// Stays in the L2 cache between being filled and being written.
constexpr size_t kBufferBytes = size_t{256} << 10;

// Arithmetic, unlike a table, lets the compiler vectorise the loop.
void Spell(const uint8_t* __restrict bytes, size_t count, char* __restrict text) {
  const auto digit = [](uint8_t half) { return static_cast<char>(half + (half > 9 ? 55 : 48)); };
  for (size_t i = 0; i < count; ++i) {
    text[2 * i] = digit(bytes[i] >> 4);
    text[2 * i + 1] = digit(bytes[i] & 15);
  }
}

}  // namespace

void TextStream::Write(std::string_view text) {
  buffer_ += text;
  if (buffer_.size() >= kBufferBytes) Flush();
}

void TextStream::WriteHex(Bytes bytes) {
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), kBufferBytes / 2);
    const size_t start = buffer_.size();
    buffer_.resize(start + 2 * count);
    Spell(AsArray<uint8_t>(bytes).data(), count, &buffer_[start]);
    bytes = bytes.subspan(count);
    if (buffer_.size() >= kBufferBytes) Flush();
  }
}

void TextStream::Flush() {
  file_.Append(AsBytes(buffer_));
  buffer_.clear();
}

void TextStream::Commit() {
  Flush();
  file_.Commit();
}

}  // namespace ingot::mlir
