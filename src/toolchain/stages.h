#pragma once

// The stages, as `build` and the single commands share them. Each returns its facts, from which
// its tables are made, so that a cached stage prints the same.

#include "toolchain/quantizer.h"
#include "toolchain/report.h"
#include "toolchain/source.h"

namespace ingot::toolchain {

// Runs the result beside the model as it was.
Json OptimizeStage(StoredModel& model, const Json& config);
std::vector<Table> OptimizeTables(const Json& facts);

// `model` has the opset that the precision needs, and `source` gives its task and preprocessing.
// Fails if the accuracy gate does. Returns the ranges that it used, if any.
Json QuantizeStage(StoredModel& model, Source& source, const Json& config, const Notify& notify,
                   Ranges& ranges);
std::vector<Table> QuantizeTables(const Json& facts);
// The files that it would read, beside the model's.
Paths QuantizeInputs(Source& source, const Json& config);

// Writes the compiled file of the model in `folder` there.
Json CompileStage(const std::filesystem::path& folder, const Json& config);

}  // namespace ingot::toolchain
