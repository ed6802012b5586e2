#include "ingot/session.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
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
  return {static_cast<uint8_t>(found->second), static_cast<uint8_t>(8 * ByteSize(dtype)), 1};
}

// Unsigned integers as wide as a type that NumPy itself lacks.
DType Carrier(DType dtype) { return ByteSize(dtype) == 2 ? DType::kUint16 : DType::kUint8; }

Tensor ViewOf(const InputArray& array, DType dtype) {
  return {dtype,
          {array.shape_ptr(), array.shape_ptr() + array.ndim()},
          {static_cast<const std::byte*>(array.data()), array.nbytes()},
          std::make_shared<InputArray>(array)};
}

Tensor FromPython(nb::handle value, const TensorInfo& info, size_t depth = 0) {
  if (depth < info.containers.size()) {
    if (info.containers[depth] == DType::kOptional) {
      return Tensor::Optional(value.is_none() ? std::nullopt
                                              : std::optional(FromPython(value, info, depth + 1)));
    }
    std::vector<Tensor> items;
    for (const nb::handle item : value) items.push_back(FromPython(item, info, depth + 1));
    return Tensor::Sequence(std::move(items));
  }
  if (InputArray array; nb::try_cast(value, array, /*convert=*/false)) {
    for (const auto& [dtype, code] : kCodes) {
      if (NumpyType(dtype) == array.dtype()) return ViewOf(array, dtype);
    }
  }
  // The uncommon inputs are sorted out in Python.
  const auto [name, array] = nb::cast<std::pair<std::string, nb::object>>(
      nb::module_::import_("ingot._arrays").attr("prepare")(info.name, Name(info.dtype), value));
  if (name == "string") {
    return Tensor::Strings(
        nb::cast<std::vector<int64_t>>(array.attr("shape")),
        nb::cast<std::vector<std::string>>(array.attr("ravel")().attr("tolist")()));
  }
  return ViewOf(nb::cast<InputArray>(array), ParseDType(name));
}

nb::object ToPython(const Tensor& result) {
  const DType dtype = result.dtype();
  if (dtype == DType::kSequence || dtype == DType::kOptional) {
    nb::list items;
    for (const Tensor& item : result.elements<Tensor>()) items.append(ToPython(item));
    if (dtype == DType::kSequence) return items;
    return items.empty() ? nb::none() : nb::object(items[0]);
  }
  const auto arrays = [] { return nb::module_::import_("ingot._arrays"); };
  if (dtype == DType::kString) {
    nb::list strings;
    for (size_t i = 0; i < result.bytes().size() / ByteSize(dtype); ++i)
      strings.append(nb::bytes(result.string(i).data(), result.string(i).size()));
    return arrays().attr("of_strings")(strings, result.shape());
  }
  const bool is_native = std::ranges::count(kCodes, dtype, &std::pair<DType, Code>::first) > 0;
  const std::vector<size_t> shape(result.shape().begin(), result.shape().end());
  const auto [tensor, owner] = Owned(result);
  nb::object array =
      nb::cast(nb::ndarray<nb::numpy>(tensor->mutable_data(), shape.size(), shape.data(), owner,
                                      nullptr, NumpyType(is_native ? dtype : Carrier(dtype))));
  return is_native ? array : arrays().attr("viewed_as")(array, Name(dtype));
}

nb::list Run(const Session& session, const std::vector<std::string>& names, const nb::dict& feed) {
  std::map<std::string, Tensor> inputs;
  for (const auto [key, value] : feed) {
    auto name = nb::cast<std::string>(key);
    inputs[name] = FromPython(value, session.InputNamed(name));
  }
  nb::list outputs;
  for (const Tensor& result : WithoutGil([&] { return session.Run(names, inputs); }))
    outputs.append(ToPython(result));
  return outputs;
}

}  // namespace

void BindSession(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_ro("shape", &TensorInfo::shape)
      .def_prop_ro("dtype", [](const TensorInfo& info) { return Name(info.dtype); })
      .def_prop_ro("containers", [](const TensorInfo& info) {
        std::vector<std::string_view> names;
        for (const DType container : info.containers) names.push_back(Name(container));
        return names;
      });
  nb::class_<Session>(module, "Session")
      .def("inputs", &Session::inputs)
      .def("outputs", &Session::outputs)
      .def("defaulted_inputs", &Session::defaulted_inputs)
      .def("rewrites", &Session::rewrites)
      .def("run", Run)
      .def("plan", &Session::PlanText);
  module.def("open_file", [](const std::filesystem::path& path, std::string_view compute,
                             size_t threads, bool optimize) {
    return WithoutGil([&] { return Session(path, {ParseCompute(compute), threads, optimize}); });
  });
  module.def("open_bytes", [](const nb::bytes& model, std::string_view compute, size_t threads,
                              bool optimize) {
    const std::span bytes(static_cast<const std::byte*>(model.data()), model.size());
    return WithoutGil([&] { return Session(bytes, {ParseCompute(compute), threads, optimize}); });
  });
  module.def("operator_table", OperatorTable);
}

}  // namespace ingot::python
