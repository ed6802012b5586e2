#include "ingot/session.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "bindings.h"

namespace ingot::python {
namespace {

using InputArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Code = nb::dlpack::dtype_code;

constexpr auto kCodes = std::to_array<std::pair<DType, Code>>({
    {DType::kFloat16, Code::Float},
    {DType::kFloat32, Code::Float},
    {DType::kFloat64, Code::Float},
    {DType::kInt8, Code::Int},
    {DType::kInt16, Code::Int},
    {DType::kInt32, Code::Int},
    {DType::kInt64, Code::Int},
    {DType::kUint8, Code::UInt},
    {DType::kUint16, Code::UInt},
    {DType::kUint32, Code::UInt},
    {DType::kUint64, Code::UInt},
    {DType::kBool, Code::Bool},
});

nb::dlpack::dtype NumpyType(DType dtype) {
  const auto* found = std::ranges::find(kCodes, dtype, &std::pair<DType, Code>::first);
  if (found == kCodes.end())
    throw Error(ErrorKind::kData, "NumPy has no " + std::string(Name(dtype)));
  return {static_cast<uint8_t>(found->second), static_cast<uint8_t>(8 * ByteSize(dtype)), 1};
}

// The array must outlive the tensor.
Tensor TensorOf(const std::string& name, const InputArray& array) {
  for (const auto& [dtype, code] : kCodes) {
    if (NumpyType(dtype) != array.dtype()) continue;
    return {dtype,
            {array.shape_ptr(), array.shape_ptr() + array.ndim()},
            {static_cast<const std::byte*>(array.data()), array.nbytes()},
            nullptr};
  }
  throw Error(ErrorKind::kData, "the input \"" + name + "\" has an unsupported element type");
}

auto Run(const Session& session, const std::vector<std::string>& names,
         const std::map<std::string, InputArray>& arrays) {
  std::map<std::string, Tensor> inputs;
  for (const auto& [name, array] : arrays) inputs[name] = TensorOf(name, array);
  std::vector<nb::ndarray<nb::numpy>> outputs;
  for (Tensor& result : WithoutGil([&] { return session.Run(names, inputs); })) {
    const std::vector<size_t> shape(result.shape().begin(), result.shape().end());
    const auto [tensor, owner] = Owned(std::move(result));
    outputs.emplace_back(tensor->mutable_data(), shape.size(), shape.data(), owner, nullptr,
                         NumpyType(tensor->dtype()));
  }
  return outputs;
}

}  // namespace

void BindSession(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_ro("shape", &TensorInfo::shape)
      .def_prop_ro("dtype", [](const TensorInfo& info) { return Name(info.dtype); });
  nb::class_<Session>(module, "Session")
      .def("inputs", &Session::inputs)
      .def("outputs", &Session::outputs)
      .def("run", Run)
      .def("plan", &Session::PlanText);
  module.def("open_file",
             [](const std::filesystem::path& path, std::string_view compute, size_t threads) {
               return WithoutGil([&] { return Session(path, {ParseCompute(compute), threads}); });
             });
  module.def("open_bytes", [](const nb::bytes& model, std::string_view compute, size_t threads) {
    const std::span bytes(static_cast<const std::byte*>(model.data()), model.size());
    return WithoutGil([&] { return Session(bytes, {ParseCompute(compute), threads}); });
  });
}

}  // namespace ingot::python
