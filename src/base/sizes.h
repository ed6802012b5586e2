#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>

#include "base/error.h"

namespace ingot {

inline constexpr size_t kCacheLine = 64;

template <std::integral T>
constexpr T DivideUp(T value, std::type_identity_t<T> divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

template <std::integral T>
constexpr T RoundUp(T value, std::type_identity_t<T> multiple) {
  return DivideUp(value, multiple) * multiple;
}

template <std::integral T>
T CheckedAdd(T a, std::type_identity_t<T> b) {
  T sum;
  if (__builtin_add_overflow(a, b, &sum)) throw DataError("the size {} + {} overflows", a, b);
  return sum;
}

template <std::integral T>
T CheckedMultiply(T a, std::type_identity_t<T> b) {
  T product;
  if (__builtin_mul_overflow(a, b, &product)) throw DataError("the size {} x {} overflows", a, b);
  return product;
}

// The part of `bytes` that a file's own offset and length describe.
inline std::span<const std::byte> CheckedRange(std::span<const std::byte> bytes, size_t offset,
                                               size_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset) {
    throw DataError(
        "the file is cut off: {} bytes are needed at offset {}, but it holds {}. An interrupted "
        "download or copy can cause this",
        length, offset, bytes.size());
  }
  return bytes.subspan(offset, length);
}

}  // namespace ingot
