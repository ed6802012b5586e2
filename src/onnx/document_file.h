#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "onnx/document.h"

namespace ingot {

// With `external_from` bytes of weights or more, large tensors go to one file beside the model,
// "<model file>.<content hash>.data". Equal documents give equal bytes, and a failure leaves the
// old files as they were. Marks the model as ingot's, and returns the files, the model first.
std::vector<std::filesystem::path> SaveOnnx(const OnnxDocument& document,
                                            const std::filesystem::path& path,
                                            size_t external_from);

}  // namespace ingot
