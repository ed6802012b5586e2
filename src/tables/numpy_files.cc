#include "tables/numpy_files.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/sizes.h"
#include "text/characters.h"

namespace ingot {

std::string NpyHeader(std::string_view type, std::span<const uint64_t> shape) {
  constexpr size_t kPrefixSize = 10;
  const std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{})}}",
                                       type, fmt::join(shape, ", "), shape.empty() ? "" : ",");
  const size_t size = RoundUp(kPrefixSize + text.size() + 1, kNpyHeaderSize) - kPrefixSize;
  const std::array<uint16_t, 2> version_and_size{1, static_cast<uint16_t>(size)};
  return fmt::format("\x93NUMPY{}{:{}}\n", AsText(std::as_bytes(std::span(version_and_size))), text,
                     size - 1);
}

std::string NpyString(std::string_view text, size_t width) {
  std::u32string characters;
  for (size_t at = 0; at < text.size();) characters += NextCharacter(text, at);
  characters.resize(width);
  return std::string(AsText(std::as_bytes(std::span(characters))));
}

ZipMember NpzMember(const std::string& name, std::string_view type, std::span<const uint64_t> shape,
                    Pieces elements) {
  return {name + ".npy", [header = NpyHeader(type, shape), elements = std::move(elements),
                          has_begun = false]() mutable {
            return std::exchange(has_begun, true) ? elements() : AsBytes(header);
          }};
}

}  // namespace ingot
