#pragma once

#include "graph/graph.h"
#include "ops/operator.h"

namespace ingot {

// What is known of a body's inputs the first time that it runs.
struct BodyInputs {
  std::vector<Operand> types;
  // That many inputs are, from the second time on, outputs of the time before.
  size_t carried = 0;
  size_t first_carried = 0;
  size_t first_result = 0;
};

BodyInputs InputsOfBody(const Node& node, const Graph& body, Inputs in);

// What is known of a value that may be either.
Operand Common(const Operand& a, const Operand& b);

}  // namespace ingot
