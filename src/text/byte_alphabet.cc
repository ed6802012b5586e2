#include "text/byte_alphabet.h"

#include "text/characters.h"

namespace ingot {
namespace {

// Visible Latin-1 stands for itself, and the other 68 bytes follow from U+0100 in order.
constexpr auto kByteOfCharacter = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int byte = 0, next = 256; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    bytes[is_visible ? byte : next++] = byte;
  }
  return bytes;
}();

}  // namespace

std::optional<std::string> BytesOfToken(std::string_view token) {
  std::string bytes;
  for (size_t at = 0; at < token.size();) {
    const char32_t c = NextCharacter(token, at);
    if (c >= kByteOfCharacter.size() || kByteOfCharacter[c] < 0) return std::nullopt;
    bytes += static_cast<char>(kByteOfCharacter[c]);
  }
  return bytes;
}

}  // namespace ingot
