#pragma once

#include <vector>

#include "compile/compile.h"
#include "tasks/recipe.h"

namespace ingot {

// Holds a graph with the task's outputs to what `compute` promises of them.
Check PromiseCheck(const Recipe& recipe, Compute compute, std::vector<std::vector<Tensor>> samples);

}  // namespace ingot
