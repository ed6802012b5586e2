#include "tasks/plain_spacing.h"

#include <array>
#include <utility>

namespace ingot {
namespace {

constexpr size_t kLongestSpelling = 3;

// The first byte of the plain text, and how many bytes of `original` it stands for.
std::pair<char, size_t> Next(std::string_view original) {
  static constexpr auto kSpellings = std::to_array<std::pair<std::string_view, char>>(
      {{"\r\n", '\n'}, {"\u00A0", ' '}, {"\u2007", ' '}, {"\u202F", ' '}});
  for (const auto& [spelling, plain] : kSpellings) {
    if (original.starts_with(spelling)) return {plain, spelling.size()};
  }
  return {original[0], 1};
}

}  // namespace

std::string PlainSpacing::Add(std::string_view piece, bool at_end) {
  respelled_ -= taken_;
  original_.erase(0, std::exchange(taken_, 0)).append(piece);
  std::string plain;
  while (original_.size() - respelled_ >= (at_end ? 1 : kLongestSpelling)) {
    const auto [byte, size] = Next(std::string_view(original_).substr(respelled_));
    plain += byte;
    respelled_ += size;
  }
  return plain;
}

std::string PlainSpacing::Take(size_t plain_bytes) {
  const size_t start = taken_;
  for (; plain_bytes > 0; --plain_bytes) {
    taken_ += Next(std::string_view(original_).substr(taken_)).second;
  }
  return original_.substr(start, taken_ - start);
}

}  // namespace ingot
