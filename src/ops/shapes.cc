#include "ops/shapes.h"

#include <fmt/ranges.h>

#include <bit>

#include "base/sizes.h"
#include "graph/tensors.h"

namespace ingot {

size_t Axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) throw DataError("there is no axis {} in rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

absl::InlinedVector<bool, 8> AxisSet(std::span<const int64_t> axes, size_t rank) {
  absl::InlinedVector<bool, 8> named(rank, false);
  for (const int64_t axis : axes) {
    if (std::exchange(named[Axis(axis, rank)], true)) throw DataError("axis {} is repeated", axis);
  }
  return named;
}

Shape Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& dim = result[a.size() - b.size() + i];
    // A capped size either equals the other, or is 1, or makes the run fail.
    if (dim == b[i] || b[i] == 1 || b[i].IsCapOf(dim)) continue;
    if (dim != 1 && Differ(dim, b[i])) {
      throw DataError("the shapes [{}] and [{}] do not broadcast", fmt::join(a, ","),
                      fmt::join(b, ","));
    }
    if (dim == 1 || b[i].is_concrete() || dim.IsCapOf(b[i])) {
      dim = b[i];
    } else if (!dim.is_concrete()) {
      dim = Dim::Unknown();  // Either may turn out to be 1.
    }
  }
  return result;
}

Dim Agreed(const Dim& a, const Dim& b, std::string_view what) {
  if (Differ(a, b)) throw DataError("{} differ: {} and {}", what, a, b);
  return b.is_concrete() ? b : a;
}

void RequireNumbers(DType dtype) {
  VisitNumber(dtype, [](auto) {});
}

void RequireReals(DType dtype) {
  VisitReal(dtype, [](auto) {});
}

void RequireOne(const Operand& operand, std::string_view what) {
  if (Differ(Count(operand.shape), 1))
    throw DataError("{} must have one element, but is {}", what, operand);
}

void RequireFloat32(const Operand& operand) {
  if (operand.dtype != DType::kFloat32)
    throw DataError("only float32 elements are supported here, not {}", operand);
}

void RequireIndices(const Operand& operand) {
  if (operand.dtype != DType::kInt64 && operand.dtype != DType::kInt32) {
    throw DataError("expected int32 or int64, found {}", operand);
  }
}

void RequireWholeNumbers(const Operand& operand) {
  if (!IsInteger(operand.dtype) || operand.dtype == DType::kBool || BitSize(operand.dtype) < 8)
    throw DataError("expected integers, found {}", operand);
}

void RequireSameType(const Operand& a, const Operand& b) {
  if (a.dtype != b.dtype) throw DataError("{} and {} have different element types", a, b);
}

void RequirePacked(const Operand& operand, size_t bytes) {
  if (operand.data == nullptr || operand.bytes() != bytes ||
      std::bit_cast<uintptr_t>(operand.data) % kCacheLine != 0) {
    throw DataError("the weights are not packed for this product");
  }
}

void RequireRank(const Operand& operand, size_t least, size_t most) {
  if (operand.rank() >= least && operand.rank() <= most) return;
  const std::string upwards = most == SIZE_MAX ? " or more" : fmt::format(" to {}", most);
  throw DataError("expected rank {}{}, found {}", least, least == most ? "" : upwards, operand);
}

size_t IndexAt(const Operand& indices, size_t position, size_t size) {
  const int64_t index = indices.dtype == DType::kInt64 ? indices.as<int64_t>()[position]
                                                       : indices.as<int32_t>()[position];
  const auto count = static_cast<int64_t>(size);
  if (index < -count || index >= count) {
    throw DataError("the index {} is outside an axis of size {}", index, size);
  }
  return static_cast<size_t>(index < 0 ? index + count : index);
}

Shape DimsOf(const Operand& operand) {
  constexpr int64_t kLongestList = 1 << 16;
  RequireIndices(operand);
  const Dim count = Count(operand.shape);
  if (!count.is_concrete()) throw NotKnownYet();
  if (count.value() > kLongestList)
    throw DataError("{} is too long for a list of sizes; the limit is {}", operand, kLongestList);
  if (auto ints = operand.Ints()) return *std::move(ints);
  Shape dims(count.value());
  for (Dim& dim : dims) dim = Dim::Unknown();
  return dims;
}

Sizes IntsOf(const Operand& operand) {
  auto ints = Concrete(DimsOf(operand));
  if (!ints) throw NotKnownYet();
  return *std::move(ints);
}

Sizes ElementsOf(const Operand& operand) {
  RequireIndices(operand);
  Sizes elements(operand.count());
  Convert(operand.dtype, operand.data, elements.size(), DType::kInt64, elements.data());
  return elements;
}

std::optional<Shape> ListArgument::Dims(Inputs in) const {
  if (attribute_) return Shape(attribute_->begin(), attribute_->end());
  return in.Find(input_) != nullptr ? std::optional(DimsOf(in[input_])) : std::nullopt;
}

std::optional<Sizes> ListArgument::Ints(Inputs in) const {
  if (attribute_) return Sizes(attribute_->begin(), attribute_->end());
  return in.Find(input_) != nullptr ? std::optional(IntsOf(in[input_])) : std::nullopt;
}

}  // namespace ingot
