#pragma once

#include "base/threads.h"
#include "graph/graph.h"

namespace ingot {

// Works out all that can be known of a node's outputs before a run: their shapes, their elements
// if the inputs are constants or sizes, and their bounds.
void Deduce(Threads& threads, Graph& graph, const Node& node);

// Sets the bounds of a constant, if it is small enough to be a mask or a list of indices.
void MeasureConstant(Value& value);

// Refuses sizes that no tensor could have, so that no rule's arithmetic on sizes overflows.
void RequirePossible(const Shape& shape);

}  // namespace ingot
