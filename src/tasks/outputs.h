#pragma once

#include "graph/graph.h"
#include "tasks/description.h"

namespace ingot {

// Leaves a specialised and optimised graph with the float32 outputs that its task reads, and adds
// a Reading of each to the recipe. They are chosen by name and rank, never by position.
//
//   embed                        [1, dimensions]
//   rerank, classify, zero-shot  [1, labels] for each head
//   entities                     [1, length, labels]
//   answer                       [2, length]: the logits of starts, then of ends
//   fill-mask                    [1, masks, vocabulary]
void AttachOutputs(const Description& model, const Artifact& artifact, Graph& graph,
                   Recipe& recipe);

}  // namespace ingot
