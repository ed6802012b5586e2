#pragma once

#include <string>

#include "hub/model_files.h"
#include "ingot/export.h"
#include "onnx/document.h"

namespace ingot {

// A model as standard ONNX that has passed the checker: its checkpoint, or else its ONNX file.
// Fills in all of `report` but the files.
OnnxDocument ExportDocument(ModelFiles& files, const ExportOptions& options, Exported& report);

}  // namespace ingot
