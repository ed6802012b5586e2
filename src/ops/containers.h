#pragma once

#include "ops/operator.h"

namespace ingot {

void RequireSequence(const Operand& operand);

// The type of a container of such items, and that of an item of a container.
Operand ContainerOf(DType kind, const Operand& item);
Operand ItemOf(const Operand& container);

// Concatenates, or stacks.
Tensor Joined(Threads& threads, std::span<const Tensor> items, int64_t axis, bool on_new_axis);
// The slices along an axis, without that axis.
std::vector<Tensor> Unstacked(Threads& threads, const Tensor& tensor, int64_t axis);

}  // namespace ingot
