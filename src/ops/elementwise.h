#pragma once

// Elementwise arithmetic on float32, one operator or a run of them in a single pass.

#include <optional>

#include "kernels/elementwise.h"
#include "ops/operator.h"

namespace ingot {

// A node's type, or "GeluTanh" for the Gelu that ONNX marks with an attribute.
std::string StepName(const Node& node);
// Nothing if no vector instruction does that step.
std::optional<kernels::Instruction> InstructionNamed(std::string_view name);

// With broadcasting.
void Calculate(Threads& threads, kernels::Instruction instruction, const Operand& a,
               const Operand& b, const Operand& out);

// ingot.Elementwise runs its "steps" in order, and gives the last one's result. "operands" has two
// numbers for each step: the inputs are numbered from 0, and the steps follow them.
inline constexpr size_t kMostElementwiseSteps = 24;

}  // namespace ingot
