#pragma once

#include <string_view>

namespace ingot {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// RequireNoSignature() reads no more than this.
inline constexpr size_t kLongestSignature = 10;

// Refuses a file whose first bytes say that it is compressed or otherwise encoded.
void RequireNoSignature(std::string_view start);
// Refuses a NUL, and bytes that are not UTF-8.
void RequirePlainText(std::string_view bytes);

}  // namespace ingot
