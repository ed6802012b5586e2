#pragma once

#include <string>

#include "base/json.h"

namespace ingot {

// The text that a list of decoders makes of one token alone. Bytes that are only part of a
// character become U+FFFD.
std::string DecodeToken(const Json& decoders, std::string token);

}  // namespace ingot
