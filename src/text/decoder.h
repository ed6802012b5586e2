#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace ingot {

// The text that a list of decoders makes of tokens. Bytes that are only part of a character become
// U+FFFD.
std::string DecodeTokens(const Json& decoders, std::vector<std::string> tokens);

}  // namespace ingot
