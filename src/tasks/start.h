#pragma once

#include <optional>

#include "base/container.h"
#include "base/threads.h"
#include "ingot/compute.h"
#include "tasks/description.h"

namespace ingot {

// The graph of the model's safetensors, for the recipe's task and its length limit or image size.
Graph ReadCheckpoint(const Description& model, const Recipe& recipe);

// Fetches an artifact, compiles it for its task and warms it up. Fills `container` with the graph
// and any tokenizer's tables. A `given` graph takes the place of the artifact's own.
Recipe Start(const Description& model, const Artifact& artifact, std::optional<Task> task,
             Compute compute, Threads& threads, Container& container, const Graph* given = nullptr);

void RequireRoomForText(const Recipe& recipe, const Tokenizer& tokenizer);

}  // namespace ingot
