#pragma once

// Tensors as ONNX stores them.

#include <filesystem>
#include <functional>
#include <map>

#include "base/bytes.h"
#include "base/container.h"
#include "base/file.h"
#include "ingot/tensor.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace ingot {

// Gives the file of external data at a path that is relative to the model, and known to be inside
// its folder.
using DataLocator = std::function<std::filesystem::path(const std::filesystem::path&)>;

// ONNX packs elements of 2 and 4 bits, the first in the low bits. Other types are as in a Tensor,
// and are shared, not copied.
size_t StoredSize(DType dtype, std::span<const int64_t> shape);
Tensor FromStored(DType dtype, const std::vector<int64_t>& shape, Bytes stored,
                  std::shared_ptr<const void> owner);
// A vector of uint8.
Tensor ToStored(const Tensor& tensor);

class TensorReader {
 public:
  // Without a locator, it refuses external data.
  explicit TensorReader(DataLocator locate) : locate_(std::move(locate)) {}

  // Takes the proto's bytes, so that no weight is held twice.
  Tensor Read(onnx::TensorProto& proto);
  Tensor ReadDense(onnx::SparseTensorProto& proto);
  // `length` counts if the proto gives none.
  Container::Section MapExternal(const onnx::TensorProto& proto, size_t length);

 private:
  DataLocator locate_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
  size_t dense_bytes_ = 0;  // Made from sparse tensors so far.
};

}  // namespace ingot
