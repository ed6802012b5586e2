#pragma once

// A partition at rest: in the cache, in an EPContext model, or in memory.
//
// "format"    kPayloadFormat
// "onnx"      the partition as ONNX; a large initializer is in the section "weight <its index>"
// "compute"   the arithmetic that it was compiled for
// "stamp"     the build and the instruction set that the compiled graph is for, if there is one
//
// Later releases must read the first three as they are. The rest serves only the build that wrote
// it.

#include <string>

#include "base/container.h"
#include "ingot/compute.h"
#include "onnx/reader.h"

namespace ingot::plugin {

inline constexpr std::string_view kPayloadFormat = "ingot partition 1";

// Differs for each build of ingot, instruction set and arithmetic.
std::string Stamp(Compute compute);

OnnxModel SourceOf(const Container& payload);

// Compiles the model, or finds its payload in the cache. `origin` is the model's
// path, if it has one. The result owns all its memory.
Container CompiledPayload(OnnxModel model, Compute compute, const std::string& origin);

}  // namespace ingot::plugin
