#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "text/pattern.h"

// What the normalisers, pre-tokenisers, post-processors and decoders of tokenizer.json share.
namespace ingot {

inline std::string TypeOf(const Json& component) { return Require<std::string>(component, "type"); }

inline Error Unsupported(std::string_view role, std::string_view type) {
  return DataError("the {} {:?} is not supported", role, type);
}

// A search for a token may read this far from each place in a text.
inline void RequireShortToken(std::string_view token) {
  constexpr size_t kLongestToken = 4096;
  if (token.size() > kLongestToken)
    throw DataError("a token has {} bytes, but the limit is {}", token.size(), kLongestToken);
}

inline TextPattern PatternOf(const Json& component) {
  const auto pattern = Require<Json>(component, "pattern");
  const auto literal = Find<std::string>(pattern, "String");
  return literal ? TextPattern::Literal(*literal)
                 : TextPattern::Regex(Require<std::string>(pattern, "Regex"));
}

// When a Metaspace puts its mark before a piece: "always", "first" or "never".
inline std::string PrependSchemeOf(const Json& metaspace) {
  if (Find<bool>(metaspace, "add_prefix_space") == false) return "never";
  return Find<std::string>(metaspace, "prepend_scheme").value_or("always");
}

}  // namespace ingot
