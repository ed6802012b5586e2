#pragma once

#include <string>

#include "onnx/document.h"
#include "onnx/reader.h"

namespace ingot {

// The first version of ONNX's format that has this opset.
int64_t LowestIrVersion(int64_t opset);

// The nodes as they are, so each domain's must all have one opset, and none may be ingot's own.
// Inputs and outputs are declared as `model` declares them, and other values by what is known of
// them. Names are kept where they are unique. The document shares the constants' memory.
OnnxDocument WriteOnnx(const OnnxModel& model, const std::string& name = "main");

}  // namespace ingot
