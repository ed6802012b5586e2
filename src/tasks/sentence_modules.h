#pragma once

#include "graph/graph.h"
#include "tasks/description.h"

namespace ingot {

// Turns the token states of one sequence into its vector, [1, dimensions], as the model's
// sentence-transformers modules do. A final Normalize is left to the recipe, since a call may
// overrule it.
ValueId AddSentenceModules(const Description& model, Graph& graph, ValueId states, Recipe& recipe);

// Whether the weights of all those modules can be read.
bool HasModuleWeights(const Description& model);

}  // namespace ingot
