#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace ingot {

// The numbers are ONNX's.
enum class DType {
  kUnknown = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBFloat16 = 16,
};

// NumPy's name for the type.
std::string_view Name(DType dtype);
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

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::byte* mutable_data() const { return const_cast<std::byte*>(bytes_.data()); }

  template <class T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

 private:
  DType dtype_ = DType::kUnknown;
  std::vector<int64_t> shape_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace ingot
