#pragma once

#include <string>
#include <string_view>

#include "text/tokens.h"

namespace ingot {

// Character by character, as the `tokenizers` library does it. Bytes that are not UTF-8 stay.
std::string LowerCase(std::string_view text);

// Without white space at either end.
ByteRange Trimmed(std::string_view text, ByteRange range);

// Whether the characters on both sides of `byte` are letters, marks or digits of a script that puts
// spaces between its words.
bool IsInsideWord(std::string_view text, size_t byte);

}  // namespace ingot
