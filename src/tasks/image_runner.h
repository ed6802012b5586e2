#pragma once

#include <absl/functional/function_ref.h>

#include "tasks/engine.h"

namespace ingot {

// The elements of one output of one image, which are finite and of the task's shape.
using ImageResult = absl::FunctionRef<void(size_t image, size_t output, std::span<const float>)>;

// Decodes and runs any number of images, one at a time for each thread. `collect` is called from
// any thread, and a failure is an InputError for its image.
void RunImages(const Engine& engine, Images images, ImageResult collect);

}  // namespace ingot
