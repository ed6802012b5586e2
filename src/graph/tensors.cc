#include "graph/tensors.h"

#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <numeric>

#include "base/buffer.h"
#include "base/sizes.h"

namespace ingot {
namespace {

enum Kind : uint8_t { kOther, kInteger, kFloating };

struct Description {
  std::string_view name;
  uint8_t bits;
  Kind kind;
};

// By ONNX's number. The gaps are the complex types, on which no operator computes.
constexpr auto kElements = std::to_array<Description>({
    {"unknown"},
    {"float32", 32, kFloating},
    {"uint8", 8, kInteger},
    {"int8", 8, kInteger},
    {"uint16", 16, kInteger},
    {"int16", 16, kInteger},
    {"int32", 32, kInteger},
    {"int64", 64, kInteger},
    {"string", 8 * sizeof(StringElement)},
    {"bool", 8, kInteger},
    {"float16", 16, kFloating},
    {"float64", 64, kFloating},
    {"uint32", 32, kInteger},
    {"uint64", 64, kInteger},
    {},
    {},
    {"bfloat16", 16, kFloating},
    {"float8_e4m3fn", 8, kFloating},
    {"float8_e4m3fnuz", 8, kFloating},
    {"float8_e5m2", 8, kFloating},
    {"float8_e5m2fnuz", 8, kFloating},
    {"uint4", 4, kInteger},
    {"int4", 4, kInteger},
    {"float4_e2m1fn", 4, kFloating},
    {"float8_e8m0fnu", 8, kFloating},
    {"uint2", 2, kInteger},
    {"int2", 2, kInteger},
});

Description Describe(DType dtype) {
  if (IsContainer(dtype)) return {dtype == DType::kSequence ? "sequence" : "optional"};
  return kElements.at(static_cast<size_t>(dtype));
}

Tensor Container(DType dtype, std::vector<Tensor> items) {
  const auto owner = std::make_shared<std::vector<Tensor>>(std::move(items));
  return {dtype, {std::ssize(*owner)}, std::as_bytes(std::span(*owner)), owner};
}

}  // namespace

std::string_view Name(DType dtype) { return Describe(dtype).name; }
size_t BitSize(DType dtype) { return Describe(dtype).bits; }
bool IsFloating(DType dtype) { return Describe(dtype).kind == kFloating; }
bool IsInteger(DType dtype) { return Describe(dtype).kind == kInteger; }
bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

DType DTypeNumbered(int64_t number) {
  if (number <= 0 || number >= std::ssize(kElements) || kElements[number].name.empty()) {
    throw DataError("ONNX's element type {} is not supported", number);
  }
  return static_cast<DType>(number);
}

DType ParseDType(std::string_view name) {
  const auto* found = std::ranges::find(kElements, name, &Description::name);
  if (found == kElements.end() || found->bits == 0)
    throw DataError("the element type {} is not supported", name);
  return static_cast<DType>(found - kElements.begin());
}

size_t ByteSize(DType dtype) {
  if (dtype == DType::kUnknown) throw DataError("an element type is not known");
  return IsContainer(dtype) ? sizeof(Tensor) : DivideUp<size_t>(BitSize(dtype), 8);
}

size_t CheckedByteSize(DType dtype, std::span<const int64_t> shape) {
  // No machine holds more, and arithmetic on smaller sizes has room to spare. No allocation bounds
  // the other axes of an empty tensor, though operators may loop over them.
  constexpr int64_t kMostElements = int64_t{1} << 44;
  constexpr int64_t kMostIfEmpty = int64_t{1} << 30;
  constexpr size_t kMostAxes = 64;  // As in NumPy.
  if (shape.size() > kMostAxes)
    throw DataError("a tensor has {} axes, but the limit is {}", shape.size(), kMostAxes);
  int64_t count = 1;
  bool is_empty = false;
  for (const int64_t size : shape) {
    if (size < 0) throw DataError("a shape has the negative size {}", size);
    is_empty = is_empty || size == 0;
    count = CheckedMultiply(count, std::max<int64_t>(size, 1));
  }
  if (count > (is_empty ? kMostIfEmpty : kMostElements))
    throw DataError("the shape [{}] is too large for a tensor", fmt::join(shape, ","));
  return is_empty ? 0 : count * ByteSize(dtype);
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
  const size_t alignment = std::min(ByteSize(dtype_), alignof(Tensor));
  if (bytes.empty() || std::bit_cast<uintptr_t>(bytes.data()) % alignment != 0) {
    const Tensor aligned(dtype_, shape_);
    std::ranges::copy(bytes, aligned.mutable_data());
    *this = aligned;
  } else if (dtype_ == DType::kBool &&
             std::reduce(bytes.begin(), bytes.end(), std::byte(), std::bit_or()) > std::byte{1}) {
    // Any byte but 0 is true, and C++ allows only 1.
    const Tensor flags(dtype_, shape_);
    std::ranges::transform(bytes, flags.mutable_data(),
                           [](std::byte x) { return std::min(x, std::byte{1}); });
    *this = flags;
  }
}

Tensor Tensor::Strings(std::vector<int64_t> shape, std::vector<std::string> strings) {
  struct Pool {
    std::vector<std::string> strings;
    std::vector<StringElement> elements;
  };
  const auto pool = std::make_shared<Pool>(std::move(strings));
  for (const std::string& text : pool->strings) pool->elements.push_back(&text);
  return {DType::kString, std::move(shape), std::as_bytes(std::span(pool->elements)), pool};
}

Tensor Tensor::Sequence(std::vector<Tensor> items) {
  return Container(DType::kSequence, std::move(items));
}

Tensor Tensor::Optional(std::optional<Tensor> item) {
  return Container(DType::kOptional, item ? std::vector{*item} : std::vector<Tensor>());
}

std::string_view Tensor::string(size_t index) const {
  return TextOf(elements<StringElement>()[index]);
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
