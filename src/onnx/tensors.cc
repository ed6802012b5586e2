#include "onnx/tensors.h"

#include <absl/strings/numbers.h>
#include <onnx/onnx_pb.h>

#include <cstring>

#include "base/sizes.h"
#include "graph/tensors.h"

namespace ingot {
namespace {

// A typed field may be wider than what it stores, which is then in its low bytes.
template <class Field>
Tensor FromField(DType dtype, const std::vector<int64_t>& shape, const Field& field) {
  const size_t unit = ByteSize(dtype);
  const size_t count = StoredSize(dtype, shape) / unit;
  if (count != static_cast<size_t>(field.size())) {
    throw DataError("its shape needs {} elements, but it has {}", count, field.size());
  }
  const auto stored = std::make_shared<Tensor>(dtype, std::vector{static_cast<int64_t>(count)});
  for (size_t i = 0; i < count; ++i)
    std::memcpy(stored->mutable_data() + i * unit, field.data() + i, unit);
  return FromStored(dtype, shape, stored->bytes(), stored);
}

}  // namespace

size_t StoredSize(DType dtype, std::span<const int64_t> shape) {
  return DivideUp(CheckedByteSize(dtype, shape), std::max<size_t>(8 / BitSize(dtype), 1));
}

Tensor FromStored(DType dtype, const std::vector<int64_t>& shape, Bytes stored,
                  std::shared_ptr<const void> owner) {
  if (dtype == DType::kString) throw DataError("strings cannot be stored as raw bytes");
  const size_t bits = BitSize(dtype);
  if (bits >= 8) return {dtype, shape, stored, std::move(owner)};
  if (const size_t needed = StoredSize(dtype, shape); stored.size() != needed) {
    throw DataError("its type and shape need {} bytes, but it has {}", needed, stored.size());
  }
  Tensor tensor(dtype, shape);
  for (size_t i = 0; i < tensor.bytes().size(); ++i)
    tensor.mutable_data()[i] = stored[i * bits / 8] >> (i * bits % 8) & std::byte((1 << bits) - 1);
  return tensor;
}

Tensor ToStored(const Tensor& tensor) {
  const size_t bits = BitSize(tensor.dtype());
  const std::vector size{static_cast<int64_t>(StoredSize(tensor.dtype(), tensor.shape()))};
  if (bits >= 8) return {DType::kUint8, size, tensor.bytes(), std::make_shared<Tensor>(tensor)};
  Tensor stored(DType::kUint8, size);
  std::fill_n(stored.mutable_data(), size[0], std::byte());
  for (size_t i = 0; i < tensor.bytes().size(); ++i) {
    stored.mutable_data()[i * bits / 8] |= (tensor.bytes()[i] & std::byte((1 << bits) - 1))
                                           << (i * bits % 8);
  }
  return stored;
}

Tensor TensorReader::Read(onnx::TensorProto& proto) {
  const DType dtype = DTypeNumbered(proto.data_type());
  const std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    const auto [bytes, owner] = MapExternal(proto, StoredSize(dtype, shape));
    return FromStored(dtype, shape, bytes, owner);
  }
  if (dtype == DType::kString)
    return Tensor::Strings(shape, {proto.string_data().begin(), proto.string_data().end()});
  if (proto.has_raw_data()) {
    const auto bytes = std::make_shared<std::string>(std::move(*proto.mutable_raw_data()));
    return FromStored(dtype, shape, AsBytes(*bytes), bytes);
  }
  switch (dtype) {
    case DType::kFloat32:
      return FromField(dtype, shape, proto.float_data());
    case DType::kFloat64:
      return FromField(dtype, shape, proto.double_data());
    case DType::kInt64:
      return FromField(dtype, shape, proto.int64_data());
    case DType::kUint32:
    case DType::kUint64:
      return FromField(dtype, shape, proto.uint64_data());
    default:
      return FromField(dtype, shape, proto.int32_data());
  }
}

// The indices are flat positions, or a row of coordinates for each value.
Tensor TensorReader::ReadDense(onnx::SparseTensorProto& proto) {
  constexpr size_t kMostBytes = size_t{1} << 31;
  const Tensor values = Read(*proto.mutable_values());
  const Tensor indices = Converted(Read(*proto.mutable_indices()), DType::kInt64);
  const std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
  const size_t bytes = CheckedByteSize(values.dtype(), shape);
  dense_bytes_ += bytes;
  if (dense_bytes_ > kMostBytes || !IsNumeric(values.dtype()))
    throw DataError("sparse tensors must be of numbers, and at most 2 GiB in all when dense");
  const size_t unit = ByteSize(values.dtype());
  const size_t count = values.bytes().size() / unit;
  const std::vector limits =
      indices.shape().size() == 2 ? shape : std::vector{static_cast<int64_t>(bytes / unit)};
  if (indices.elements<int64_t>().size() != count * limits.size())
    throw DataError("a sparse tensor's indices do not match its values");
  Tensor dense(values.dtype(), shape);
  std::fill_n(dense.mutable_data(), bytes, std::byte());
  const int64_t* index = indices.elements<int64_t>().data();
  for (size_t i = 0; i < count; ++i) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      if (*index < 0 || *index >= limit)
        throw DataError("the sparse index {} is out of range", *index);
      position = position * limit + *index++;
    }
    std::memcpy(dense.mutable_data() + position * unit, &values.bytes()[i * unit], unit);
  }
  return dense;
}

Container::Section TensorReader::MapExternal(const onnx::TensorProto& proto, size_t length) {
  if (!locate_) throw DataError("it is external data, so the model must be loaded from its file");
  std::string location;
  size_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    size_t* number = entry.key() == "offset"   ? &offset
                     : entry.key() == "length" ? &length
                                               : nullptr;
    if (number != nullptr && !absl::SimpleAtoi(entry.value(), number)) {
      throw DataError("its {} is not a size", entry.key());
    }
  }
  auto& file = files_[location];
  if (!file) file = MappedFile::Open(locate_(Confined(location)));
  const Bytes bytes = At(location, [&] { return CheckedRange(file->bytes(), offset, length); });
  return {bytes, Lease(file, bytes)};
}

}  // namespace ingot
