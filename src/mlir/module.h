#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ingot/export.h"
#include "onnx/document.h"

namespace ingot::mlir {

// Where the parameters of the module at `path` go.
std::filesystem::path ParameterFile(const std::filesystem::path& path);

// Infers the document's shapes, then writes it in Torch-MLIR's ONNX form. Returns a note for each
// value that is used but has no type or rank, which the text can only show as none or a scalar.
std::vector<std::string> WriteModule(OnnxDocument& document, const std::filesystem::path& path,
                                     const MlirOptions& options = {});

}  // namespace ingot::mlir
