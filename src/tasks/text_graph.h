#pragma once

// How a graph of token tensors meets a tokenizer.

#include <span>

#include "graph/graph.h"
#include "text/tokenizer.h"

namespace ingot {

// Makes the graph take one unpadded sequence of at most `most_tokens`. Its mask becomes all ones,
// which the passes then fold away, and only input_ids and token_type_ids remain as inputs.
void SpecialiseToOneSequence(Graph& graph, size_t most_tokens);

// A view of what `encoding` gives for an input of a specialised graph.
Operand TokenOperand(const Graph::Port& input, const Encoding& encoding);

}  // namespace ingot
