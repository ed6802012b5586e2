#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// The numbers of element types are ONNX's. An element of 2 or 4 bits takes the low bits of a byte.
enum class DType {
  kUnknown = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBFloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
  // Containers are vectors whose elements are Tensors. An optional has one or none.
  kSequence = 100,
  kOptional = 101,
};

// The type's name in NumPy or ml_dtypes.
std::string_view Name(DType dtype);
DType ParseDType(std::string_view name);
size_t ByteSize(DType dtype);

// A dense row-major array. Copies share the elements.
class Tensor {
 public:
  Tensor() = default;
  // Allocates elements, which the caller fills through mutable_data().
  Tensor(DType dtype, std::vector<int64_t> shape);
  // Views `bytes`, which `owner` keeps alive; with no owner, the caller does. Bytes that are not
  // aligned for the type are copied.
  Tensor(DType dtype, std::vector<int64_t> shape, std::span<const std::byte> bytes,
         std::shared_ptr<const void> owner);

  static Tensor Strings(std::vector<int64_t> shape, std::vector<std::string> strings);
  static Tensor Sequence(std::vector<Tensor> items);
  static Tensor Optional(std::optional<Tensor> item);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::byte* mutable_data() const { return const_cast<std::byte*>(bytes_.data()); }

  template <class T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  // An element of a tensor of strings.
  std::string_view string(size_t index) const;

 private:
  DType dtype_ = DType::kUnknown;
  std::vector<int64_t> shape_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace ingot
