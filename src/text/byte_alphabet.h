#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot {

// A byte-level vocabulary spells each byte as a visible character, such as "Ġ" for a space. Returns
// the bytes of such a token, or nothing if it has any other character.
std::optional<std::string> BytesOfToken(std::string_view token);

}  // namespace ingot
