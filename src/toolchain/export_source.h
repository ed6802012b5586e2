#pragma once

#include <string>

#include "hub/artifact.h"
#include "hub/model_files.h"
#include "ingot/export.h"

namespace ingot {

class OnnxDocument;

// Unlike a load, "auto" prefers the checkpoint to an ONNX file. Fetches no weights.
Artifact ChooseSource(ModelFiles& files, const std::string& runtime);

// A model as standard ONNX that has passed the checker: its checkpoint, or else its ONNX file.
// Fills in all of `report` but the files.
OnnxDocument ExportDocument(ModelFiles& files, const ExportOptions& options, Exported& report);

}  // namespace ingot
