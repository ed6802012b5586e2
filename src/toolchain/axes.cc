#include "toolchain/axes.h"

#include <absl/strings/numbers.h>
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <algorithm>

#include "ingot/tensor.h"

namespace ingot::toolchain {
namespace {

// `size` is a number, or another name.
void Replace(onnx::GraphProto& graph, const std::string& axis, const Json& size) {
  for (auto* list : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (onnx::ValueInfoProto& info : *list) {
      if (!info.type().tensor_type().has_shape()) continue;
      for (auto& dim :
           *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        if (!dim.has_dim_param() || dim.dim_param() != axis) continue;
        size.is_string() ? dim.set_dim_param(size.get<std::string>()) : dim.set_dim_value(size);
      }
    }
  }
}

const onnx::TypeProto::Tensor& InputType(const onnx::GraphProto& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.input(), name, &onnx::ValueInfoProto::name);
  if (found == graph.input().end()) throw UsageError("the model has no input {:?}", name);
  return found->type().tensor_type();
}

void SetAxis(onnx::GraphProto& graph, const std::string& input, int axis, const Json& size) {
  const auto& shape = InputType(graph, input).shape();
  if (axis < 0 || axis >= shape.dim_size()) throw UsageError("{:?} has no axis {}", input, axis);
  const onnx::TensorShapeProto::Dimension old = shape.dim(axis);
  if (old.has_dim_value() && size == old.dim_value()) return;
  if (old.dim_param().empty()) throw UsageError("axis {} of {:?} cannot be changed", axis, input);
  Replace(graph, old.dim_param(), size);
}

}  // namespace

void RequireAxes(const Pins& pins, const std::set<std::string>& axes) {
  for (const auto& [name, size] : pins) {
    if (size < 1) throw UsageError("the size of {:?} must be at least 1, not {}", name, size);
    if (axes.contains(name)) continue;
    throw UsageError("no input has a symbolic axis {:?}; they have {}", name,
                     axes.empty() ? "none" : fmt::to_string(fmt::join(axes, ", ")));
  }
}

void PinAxes(onnx::GraphProto& graph, const Pins& pins) {
  std::set<std::string> axes;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      if (dim.has_dim_param()) axes.insert(dim.dim_param());
    }
  }
  RequireAxes(pins, axes);
  for (const auto& [axis, size] : pins) Replace(graph, axis, size);
}

void ApplySignature(const Json& settings, onnx::GraphProto& graph) {
  if (settings.is_null()) return;
  for (const auto& [input, axes] : settings["dynamic_axes"].items()) {
    for (const auto& [spelling, name] : axes.items()) {
      int axis = 0;
      if (!absl::SimpleAtoi(spelling, &axis)) throw UsageError("{:?} is not an axis", spelling);
      SetAxis(graph, input, axis, name);
    }
  }
  for (const Json& tensor : settings["input_tensors"]) {
    const std::string name = tensor["name"];
    const std::string_view dtype = Name(static_cast<DType>(InputType(graph, name).elem_type()));
    if (tensor.value("dtype", std::string(dtype)) != dtype) {
      throw UsageError("the input {:?} is {}, which cannot be changed", name, dtype);
    }
    const Json shape = tensor.value("shape", Json::array());
    for (int axis = 0; axis < std::ssize(shape); ++axis) SetAxis(graph, name, axis, shape[axis]);
  }
}

}  // namespace ingot::toolchain
