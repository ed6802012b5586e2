#pragma once

#include <vector>

#include "tasks/recipe.h"
#include "text/tokenizer.h"

namespace ingot {

// Varied inputs of the kind that the task takes. A model is warmed up on them, and its lower
// precisions are steered and checked on them.
std::vector<Encoding> Samples(const Recipe& recipe, const Tokenizer& tokenizer);

}  // namespace ingot
