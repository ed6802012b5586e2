#pragma once

// The operators that ONNX itself defines in terms of others.

#include <optional>
#include <span>

#include "graph/graph.h"

namespace ingot {

bool HasFunctionBody(std::string_view type, int opset);

// The body for this node, with an input for each of the node's. Nothing if there is none, or if it
// depends on input types that are not known. Null is an input that is left out.
std::optional<Graph> FunctionBodyOf(const Node& node, std::span<const Operand* const> inputs);

// The types of the operators of ONNX's default domain.
std::vector<std::string> StandardTypes();

}  // namespace ingot
