#pragma once

// How a graph of token tensors meets a tokenizer.

#include <span>

#include "graph/graph.h"
#include "text/tokenizer.h"

namespace ingot {

// Makes the graph take one unpadded sequence of at most `most_tokens`. Its mask becomes all ones,
// which the passes then fold away. Only input_ids, which comes first, and token_type_ids remain as
// inputs; without `has_types`, the types are zeros.
void SpecialiseToOneSequence(Graph& graph, size_t most_tokens, bool has_types = true);

// Adds an input of shape [1] that holds Encoding::second_start.
ValueId AddSecondStartInput(Graph& graph);

// A view of what `encoding` gives for an input of a specialised graph.
Operand TokenOperand(const Graph::Port& input, const Encoding& encoding);

}  // namespace ingot
