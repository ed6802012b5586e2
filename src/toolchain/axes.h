#pragma once

// Gives the symbolic axes of a model's inputs sizes, or other names.

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/json.h"

namespace onnx {
class GraphProto;
}

namespace ingot::toolchain {

// Sizes by the name of their axis.
using Pins = std::map<std::string, int64_t>;

// Refuses a size below 1, or one for none of `axes`.
void RequireAxes(const Pins& pins, const std::set<std::string>& axes);

// These change an axis wherever it is declared.
void PinAxes(onnx::GraphProto& graph, const Pins& pins);
// `settings` is the config's `export`.
void ApplySignature(const Json& settings, onnx::GraphProto& graph);

}  // namespace ingot::toolchain
