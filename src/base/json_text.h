#pragma once

// Results are written as text, because a Json would print each float with a double's digits.

#include <span>
#include <string>
#include <string_view>

#include "base/json.h"

namespace ingot {

// On one line. Here and below, bytes that are not UTF-8 become U+FFFD.
std::string Dump(const Json& json);
std::string Quoted(std::string_view text);
// The text that a reader of Quoted() gets.
std::string ValidUtf8(std::string_view bytes);
std::string Numbers(std::span<const float> values);

// `write` gives the JSON of one item.
template <class Range, class Write>
std::string List(const Range& items, const Write& write) {
  std::string json = "[";
  for (const auto& item : items) {
    if (json.size() > 1) json += ',';
    json += write(item);
  }
  return json += ']';
}

// Puts more members, as in `"a":1,"b":2`, into an object.
std::string WithMembers(std::string object, std::string_view members);

}  // namespace ingot
