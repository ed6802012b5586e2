#pragma once

// Element types at compile time, and shorthands for making tensors.

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>

#include "base/error.h"
#include "ingot/tensor.h"

namespace ingot {

// A string element points into the pool of some Tensor, so operators move it as they do a number.
// Null is the empty string.
using StringElement = const std::string*;
inline std::string_view TextOf(StringElement element) {
  return element != nullptr ? *element : std::string_view();
}

template <class T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, float>) return DType::kFloat32;
  if constexpr (std::is_same_v<T, double>) return DType::kFloat64;
  if constexpr (std::is_same_v<T, int32_t>) return DType::kInt32;
  if constexpr (std::is_same_v<T, int64_t>) return DType::kInt64;
  if constexpr (std::is_same_v<T, uint8_t>) return DType::kUint8;
}

// Each Visit calls visitor(T()) with the C++ type of `dtype`, or fails if it is not of that kind.
template <class Visitor>
void VisitReal(DType dtype, const Visitor& visitor) {
  if (dtype == DType::kFloat32) return visitor(float());
  if (dtype == DType::kFloat64) return visitor(double());
  throw DataError("{} elements are not supported here", Name(dtype));
}

template <class Visitor>
void VisitNumber(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::kInt8:  // NOLINT(bugprone-branch-clone): the argument types differ.
      return visitor(int8_t());
    case DType::kInt16:
      return visitor(int16_t());
    case DType::kInt32:
      return visitor(int32_t());
    case DType::kInt64:
      return visitor(int64_t());
    case DType::kUint8:
      return visitor(uint8_t());
    case DType::kUint16:
      return visitor(uint16_t());
    case DType::kUint32:
      return visitor(uint32_t());
    case DType::kUint64:
      return visitor(uint64_t());
    default:
      return VisitReal(dtype, visitor);
  }
}

// Refuses a number that is not one of an element type.
DType DTypeNumbered(int64_t number);
// As ONNX stores it.
size_t BitSize(DType dtype);
bool IsFloating(DType dtype);
bool IsHalf(DType dtype);
// Bool too.
bool IsInteger(DType dtype);
inline bool IsNumeric(DType dtype) { return IsFloating(dtype) || IsInteger(dtype); }
inline bool IsContainer(DType dtype) { return dtype >= DType::kSequence; }
// Refuses a negative size or an overflow.
size_t CheckedByteSize(DType dtype, std::span<const int64_t> shape);

// What becomes of a number that an 8-bit float cannot hold.
struct Narrowing {
  enum class Round { kUp, kDown, kNearest };

  bool saturate = true;
  Round power_of_two = Round::kUp;  // For float8_e8m0fnu.
};

// Converts `count` numbers as ONNX's Cast does; floats out of a whole-byte integer's range
// saturate.
void Convert(DType from, const void* in, size_t count, DType to, void* out, Narrowing = {});
Tensor Converted(const Tensor& tensor, DType to);

template <class T>
Tensor MakeTensor(std::vector<int64_t> shape, std::span<const std::type_identity_t<T>> elements) {
  Tensor tensor(DTypeOf<T>(), std::move(shape));
  std::ranges::copy(elements, reinterpret_cast<T*>(tensor.mutable_data()));
  return tensor;
}

inline Tensor IntVector(const std::vector<int64_t>& elements) {
  return MakeTensor<int64_t>({std::ssize(elements)}, elements);
}

// A tensor of rank 0.
Tensor Scalar(DType dtype, double value);

}  // namespace ingot
