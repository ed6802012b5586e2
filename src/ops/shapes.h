#pragma once

// What shape rules share.

#include <optional>
#include <vector>

#include "ops/operator.h"

namespace ingot {

// An axis from 0, given one that may count from the end.
size_t Axis(int64_t axis, size_t rank);
// For each axis, whether the list names it.
absl::InlinedVector<bool, 8> AxisSet(std::span<const int64_t> axes, size_t rank);

// NumPy's broadcasting.
Shape Broadcast(const Shape& a, const Shape& b);
// The size that two operands must share: the concrete one, if either is.
Dim Agreed(const Dim& a, const Dim& b, std::string_view what);

// Those that C++ computes in; and of those, the floats.
void RequireNumbers(DType dtype);
void RequireReals(DType dtype);
void RequireFloat32(const Operand& operand);
void RequireIndices(const Operand& operand);
// Of whole bytes, and not bool.
void RequireWholeNumbers(const Operand& operand);
// Of any rank.
void RequireOne(const Operand& operand, std::string_view what);
void RequireSameType(const Operand& a, const Operand& b);
// A constant of packed weights, on a cache line.
void RequirePacked(const Operand& operand, size_t bytes);
void RequireRank(const Operand& operand, size_t least, size_t most = SIZE_MAX);

inline const float* FloatsOrNull(const Operand* operand) {
  return operand != nullptr ? operand->as<float>() : nullptr;
}

// The index at `position`, checked against an axis of `size` and counted from 0.
size_t IndexAt(const Operand& indices, size_t position, size_t size);

// The elements of an integer tensor, with unknown sizes for any that only a run will give.
Shape DimsOf(const Operand& operand);
// The same, where symbols will not do.
Sizes IntsOf(const Operand& operand);

// The elements of an integer tensor while running, however many.
Sizes ElementsOf(const Operand& operand);

// A list that older opsets give as an attribute, and newer ones as an input.
class ListArgument {
 public:
  ListArgument(const Node& node, std::string_view attribute, size_t input)
      : attribute_(node.Ints(attribute)), input_(input) {}

  std::optional<Shape> Dims(Inputs in) const;
  std::optional<Sizes> Ints(Inputs in) const;

 private:
  std::optional<std::vector<int64_t>> attribute_;
  size_t input_;
};

}  // namespace ingot
