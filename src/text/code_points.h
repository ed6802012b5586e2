#pragma once

#include <cstddef>
#include <string_view>

namespace ingot {

inline bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

// What is sure to be whole characters, of bytes that may stop inside one.
inline std::string_view WithoutLastCharacter(std::string_view bytes) {
  constexpr size_t kLongestCharacter = 4;
  for (size_t dropped = 0; dropped < kLongestCharacter && !bytes.empty(); ++dropped) {
    const char last = bytes.back();
    bytes.remove_suffix(1);
    if (StartsCharacter(last)) break;
  }
  return bytes;
}

// Turns byte offsets in a UTF-8 text into counts of code points. A call costs the distance from
// the one before, so offsets should come roughly in order.
class CodePointCounter {
 public:
  explicit CodePointCounter(std::string_view text) : text_(text) {}

  // The number of code points that start before `byte`.
  size_t Before(size_t byte) {
    while (byte_ < byte) count_ += StartsCharacter(text_[byte_++]) ? 1 : 0;
    while (byte_ > byte) count_ -= StartsCharacter(text_[--byte_]) ? 1 : 0;
    return count_;
  }

 private:
  std::string_view text_;
  size_t byte_ = 0;
  size_t count_ = 0;
};

}  // namespace ingot
