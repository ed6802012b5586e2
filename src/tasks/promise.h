#pragma once

#include <span>

#include "compile/compile.h"
#include "tasks/recipe.h"
#include "text/tokenizer.h"

namespace ingot {

// Holds a graph with the task's outputs to what `compute` promises of them.
Check PromiseCheck(const Recipe& recipe, Compute compute, const Graph& graph,
                   std::span<const Encoding> samples);

}  // namespace ingot
