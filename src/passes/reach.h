#pragma once

#include <optional>

#include "graph/graph.h"

namespace ingot {

// For a rewritten graph whose inputs are [1, length] and whose outputs have a row per token: how
// many tokens on each side can affect a token's row. Nothing if that is unbounded, or if a row
// depends on where the token stands. With a reach, a long text can be run exactly in windows.
std::optional<size_t> Reach(const Graph& graph);

}  // namespace ingot
