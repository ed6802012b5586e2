// Attributes whose text is one of a few names. The first name is the default.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string_view>

#include "graph/node.h"

namespace ingot {

// The place of the attribute's text among `names`, which are in the order of `Enum`.
template <class Enum>
Enum Choice(const Node& node, std::string_view attribute,
            std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, node.Text(attribute, std::string(*names.begin())));
  if (found == names.end())
    Node::RefuseAttribute(attribute,
                          fmt::format("is not one of {}", fmt::join(std::span(names), ", ")));
  return static_cast<Enum>(found - names.begin());
}

// Whether it is the second of two names.
inline bool IsSecond(const Node& node, std::string_view attribute, std::string_view first,
                     std::string_view second) {
  return Choice<bool>(node, attribute, {first, second});
}

}  // namespace ingot
