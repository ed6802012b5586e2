#pragma once

#include "base/container.h"
#include "base/threads.h"
#include "hub/model_files.h"
#include "ingot/model.h"

namespace ingot {

// The compiled form of a model: its graph, its tokenizer's tables, and the section "model" with the
// task's settings. It comes from the cache if that has it.
Container LoadCompiled(ModelFiles& files, const LoadOptions& options, Compute compute,
                       Threads& threads);

}  // namespace ingot
