#pragma once

// A compiled model that lies in the model's own folder, and moves with it.

#include <optional>

#include "base/container.h"
#include "hub/model_files.h"
#include "ingot/compute.h"
#include "tasks/task.h"

namespace ingot {

inline constexpr const char* kPrecompiledFile = "model.ingot";

// Binds a compiled model to this build of ingot, this instruction set, and the contents of all
// files that were read from `files`.
void StampPrecompiled(const ModelFiles& files, Compute compute, Container& compiled);

// Nothing if the folder has none, or if it was made for anything else. That costs only time.
std::optional<Container> OpenPrecompiled(ModelFiles& files, std::optional<Task> task,
                                         Compute compute);

}  // namespace ingot
