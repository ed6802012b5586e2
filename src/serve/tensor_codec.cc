#include "serve/tensor_codec.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>

#include "base/json_text.h"

namespace ingot::serve {
namespace {

struct Type {
  DType dtype;
  std::string_view name;
};

constexpr Type kTypes[] = {
    {DType::kBool, "BOOL"},     {DType::kUint8, "UINT8"},   {DType::kUint16, "UINT16"},
    {DType::kUint32, "UINT32"}, {DType::kUint64, "UINT64"}, {DType::kInt8, "INT8"},
    {DType::kInt16, "INT16"},   {DType::kInt32, "INT32"},   {DType::kInt64, "INT64"},
    {DType::kFloat16, "FP16"},  {DType::kBFloat16, "BF16"}, {DType::kFloat32, "FP32"},
    {DType::kFloat64, "FP64"},  {DType::kString, "BYTES"}};

// Calls `work` with a value of the C++ type of a number or a bool.
template <class Work>
auto WithType(DType dtype, const Work& work) {
  switch (dtype) {
    case DType::kBool:  // NOLINT(bugprone-branch-clone): the types differ.
      return work(bool());
    case DType::kUint8:
      return work(uint8_t());
    case DType::kUint16:
      return work(uint16_t());
    case DType::kUint32:
      return work(uint32_t());
    case DType::kUint64:
      return work(uint64_t());
    case DType::kInt8:
      return work(int8_t());
    case DType::kInt16:
      return work(int16_t());
    case DType::kInt32:
      return work(int32_t());
    case DType::kInt64:
      return work(int64_t());
    case DType::kFloat16:
      return work(_Float16());
    case DType::kFloat32:
      return work(float());
    case DType::kFloat64:
      return work(double());
    default:
      throw UsageError("{} travels only as binary data", ProtocolName(dtype));
  }
}

template <class T>
T Number(Element value) {
  if constexpr (std::is_same_v<T, bool>) {
    return As<bool>(value, "data");
  } else if constexpr (std::is_integral_v<T>) {
    const auto wide = As<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(value, "data");
    if (!std::in_range<T>(wide)) throw UsageError("\"data\" has a number outside its type");
    return static_cast<T>(wide);
  } else {
    double wide = 0;
    if (value.get(wide)) throw UsageError("\"data\" needs numbers");
    const auto number = static_cast<T>(wide);
    if (!std::isfinite(static_cast<double>(number)))
      throw UsageError("\"data\" has a number outside its type");
    return number;
  }
}

// The parser bounds the depth.
template <class Visit>
void ForEachLeaf(Element value, const Visit& visit) {
  simdjson::dom::array items;
  if (value.get(items)) return visit(value);
  for (const Element item : items) ForEachLeaf(item, visit);
}

size_t ElementCount(const std::vector<int64_t>& shape) {
  size_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) {
      throw UsageError("\"shape\" has a negative size, or too many elements");
    }
  }
  return count;
}

Tensor FromJson(DType dtype, const std::vector<int64_t>& shape, Element data) {
  size_t count = 0;
  ForEachLeaf(data, [&](Element) { ++count; });
  if (count != ElementCount(shape)) {
    throw UsageError("its shape has {} elements, but \"data\" has {}", ElementCount(shape), count);
  }
  if (dtype == DType::kString) {
    std::vector<std::string> strings;
    ForEachLeaf(data,
                [&](Element value) { strings.emplace_back(As<std::string_view>(value, "data")); });
    return Tensor::Strings(shape, std::move(strings));
  }
  Tensor tensor(dtype, shape);
  WithType(dtype, [&]<class T>(T) {
    auto* next = reinterpret_cast<T*>(tensor.mutable_data());
    ForEachLeaf(data, [&](Element value) { *next++ = Number<T>(value); });
  });
  return tensor;
}

std::string_view Take(std::string_view& bytes, size_t size) {
  if (size > bytes.size())
    throw UsageError("it needs {} bytes, but {} are left", size, bytes.size());
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

Tensor FromBytes(DType dtype, const std::vector<int64_t>& shape, std::string_view bytes) {
  const size_t count = ElementCount(shape);
  if (dtype == DType::kString) {
    std::vector<std::string> strings;
    while (strings.size() < count) {
      uint32_t length = 0;
      std::memcpy(&length, Take(bytes, sizeof length).data(), sizeof length);
      strings.emplace_back(Take(bytes, length));
    }
    if (!bytes.empty()) throw UsageError("it has more strings than its shape");
    return Tensor::Strings(shape, std::move(strings));
  }
  if (bytes.size() % ByteSize(dtype) != 0 || bytes.size() / ByteSize(dtype) != count) {
    throw UsageError("its shape has {} elements, but its data has {} bytes", count, bytes.size());
  }
  if (dtype == DType::kBool &&
      std::ranges::any_of(bytes, [](char byte) { return (byte & ~1) != 0; })) {
    throw UsageError("a BOOL must be 0 or 1");
  }
  return {dtype, shape, std::as_bytes(std::span(bytes)), nullptr};
}

std::string ToJson(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) {
    return List(std::views::iota(size_t{0}, ElementCount(tensor.shape())),
                [&](size_t i) { return Quoted(tensor.string(i)); });
  }
  return WithType(tensor.dtype(), [&]<class T>(T) {
    return List(tensor.elements<T>(), [](T value) {
      if constexpr (std::is_integral_v<T>) {
        return fmt::format("{}", value);
      } else {
        const auto wide = static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(value);
        if (!std::isfinite(wide))
          throw RunError("it is not finite, which only binary data can hold");
        return fmt::format("{}", wide);
      }
    });
  });
}

void AppendBytes(const Tensor& tensor, std::string& bytes) {
  if (tensor.dtype() != DType::kString) {
    bytes.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    return;
  }
  for (size_t i = 0, count = ElementCount(tensor.shape()); i < count; ++i) {
    const auto length = static_cast<uint32_t>(tensor.string(i).size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(tensor.string(i));
  }
}

}  // namespace

std::string_view ProtocolName(DType dtype) {
  const Type* type = std::ranges::find(kTypes, dtype, &Type::dtype);
  if (type == std::end(kTypes)) throw UsageError("the protocol has no type for {}", Name(dtype));
  return type->name;
}

Tensor ReadTensor(const Fields& input, std::string_view& bytes) {
  const Type* type =
      std::ranges::find(kTypes, input.Require<std::string_view>("datatype"), &Type::name);
  if (type == std::end(kTypes)) {
    throw UsageError("\"datatype\" must be one of {}",
                     fmt::join(kTypes | std::views::transform(&Type::name), ", "));
  }
  const auto shape = input.Require<std::vector<int64_t>>("shape");
  const auto size = input.Object("parameters").Find<size_t>("binary_data_size");
  return size ? FromBytes(type->dtype, shape, Take(bytes, *size))
              : FromJson(type->dtype, shape, input.Require("data"));
}

std::string WriteTensor(std::string_view name, const Tensor& tensor, std::string* bytes) {
  std::string json = fmt::format(R"({{"name":{},"shape":{},"datatype":"{}"}})", Quoted(name),
                                 tensor.shape(), ProtocolName(tensor.dtype()));
  if (bytes == nullptr) return WithMembers(std::move(json), R"("data":)" + ToJson(tensor));
  const size_t before = bytes->size();
  AppendBytes(tensor, *bytes);
  return WithMembers(std::move(json), fmt::format(R"("parameters":{{"binary_data_size":{}}})",
                                                  bytes->size() - before));
}

}  // namespace ingot::serve
