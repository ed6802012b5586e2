#include "graph/tensors.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/buffer.h"
#include "base/sizes.h"

namespace ingot {
namespace {

constexpr std::array<std::string_view, 17> kNames = {
    "unknown", "float32", "uint8",   "int8",   "uint16", "int16", "int32", "int64",   "",
    "bool",    "float16", "float64", "uint32", "uint64", "",      "",      "bfloat16"};

template <class To, class From>
To ConvertOne(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_class_v<From>) {
    return ConvertOne<To>(static_cast<float>(x));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(x));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    return x >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace

Float16::Float16(float value) : bits(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}
Float16::operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

// Rounds to the nearest, and to even at a tie.
BFloat16::BFloat16(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  bits = (std::isnan(value) ? wide | 0x400000U : wide + 0x7FFFU + (wide >> 16 & 1U)) >> 16;
}
BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

std::string_view Name(DType dtype) { return kNames.at(static_cast<size_t>(dtype)); }

DType DTypeNumbered(int64_t number) {
  if (number <= 0 || number >= std::ssize(kNames) || kNames[number].empty()) {
    throw DataError("ONNX's element type {} is not supported", number);
  }
  return static_cast<DType>(number);
}

size_t ByteSize(DType dtype) {
  size_t size = 0;
  VisitAny(dtype, [&](auto element) { size = sizeof(element); });
  return size;
}

bool IsFloating(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16 ||
         dtype == DType::kBFloat16;
}

size_t CheckedByteSize(DType dtype, std::span<const int64_t> shape) {
  auto bytes = static_cast<int64_t>(ByteSize(dtype));
  for (const int64_t size : shape) {
    if (size < 0) throw DataError("a shape has the negative size {}", size);
    bytes = CheckedMultiply(bytes, size);
  }
  return static_cast<size_t>(bytes);
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape) : dtype_(dtype), shape_(std::move(shape)) {
  const size_t size = CheckedByteSize(dtype_, shape_);
  auto buffer = std::make_shared<Buffer>();
  bytes_ = {buffer->Reserve(size), size};
  owner_ = std::move(buffer);
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape, std::span<const std::byte> bytes,
               std::shared_ptr<const void> owner)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {
  const size_t needed = CheckedByteSize(dtype_, shape_);
  if (bytes.size() != needed) {
    throw DataError("its type and shape need {} bytes, but it has {}", needed, bytes.size());
  }
  if (bytes.empty() || std::bit_cast<uintptr_t>(bytes.data()) % ByteSize(dtype_) != 0) {
    const Tensor aligned(dtype_, shape_);
    std::ranges::copy(bytes, aligned.mutable_data());
    *this = aligned;
  }
}

void Convert(DType from, const void* in, size_t count, DType to, void* out) {
  // A file's bools may hold any byte, so they are read as bytes.
  const bool from_bool = from == DType::kBool;
  VisitAny(from_bool ? DType::kUint8 : from, [&]<class From>(From) {
    VisitAny(to, [&]<class To>(To) {
      const auto* source = static_cast<const From*>(in);
      std::transform(source, source + count, static_cast<To*>(out), [&](From x) {
        if constexpr (std::is_same_v<From, uint8_t>) x = from_bool ? x != 0 : x;
        return ConvertOne<To>(x);
      });
    });
  });
}

Tensor Converted(const Tensor& tensor, DType to) {
  if (tensor.dtype() == to) return tensor;
  Tensor result(to, tensor.shape());
  Convert(tensor.dtype(), tensor.bytes().data(), result.bytes().size() / ByteSize(to), to,
          result.mutable_data());
  return result;
}

Tensor Scalar(DType dtype, double value) {
  Tensor scalar(dtype, {});
  Convert(DType::kFloat64, &value, 1, dtype, scalar.mutable_data());
  return scalar;
}

}  // namespace ingot
