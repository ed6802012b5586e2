#pragma once

// Which operators ingot runs.

#include "graph/graph.h"

namespace ingot {

enum class Support {
  kNone,
  kOperator,      // It has code of its own.
  kExpansion,     // One of ingot's rules writes it in terms of others.
  kFunctionBody,  // ONNX's own function body does.
};

// By type and opset alone: a node may yet be refused for its attributes or element types.
Support SupportOf(std::string_view type, int opset);

// Each refuses a graph with a message that lists every such operator in it and in its subgraphs:
// first those with no support, then, after rewriting, those whose expansion declined.
void RequireSupported(const Graph& graph);
void RequireExpanded(const Graph& graph);

}  // namespace ingot
