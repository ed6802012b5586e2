#include "plugin/view.h"

#include "base/error.h"
#include "graph/tensors.h"

namespace ingot::plugin {
namespace {

DType DTypeOf(ONNXTensorElementDataType type) {
  const bool is_plain = type != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING &&
                        type != ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX64 &&
                        type != ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX128 &&
                        type <= ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4;
  return is_plain ? static_cast<DType>(type) : DType::kUnknown;
}

Tensor Shared(Ort::ConstValue value, std::shared_ptr<const void> owner) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  const DType dtype = DTypeOf(info.GetElementType());
  if (dtype == DType::kUnknown) {
    throw DataError("elements of type {} are not taken", static_cast<int>(info.GetElementType()));
  }
  const std::vector<int64_t> shape = info.GetShape();
  const Bytes bytes(static_cast<const std::byte*>(value.GetTensorRawData()),
                    StoredSize(dtype, shape));
  return bytes.empty() ? Tensor(dtype, shape) : FromStored(dtype, shape, bytes, std::move(owner));
}

template <class T>
T ValueOf(Ort::ConstOpAttr attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <class T>
std::vector<T> ValuesOf(Ort::ConstOpAttr attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

Attribute ReadAttribute(Ort::ConstOpAttr attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      return ValueOf<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT:
      return ValueOf<float>(attribute);
    case ORT_OP_ATTR_STRING:
      return ValueOf<std::string>(attribute);
    case ORT_OP_ATTR_INTS:
      return ValuesOf<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS:
      return ValuesOf<float>(attribute);
    case ORT_OP_ATTR_STRINGS:
      return ValuesOf<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR: {
      const auto value = std::make_shared<Ort::Value>();
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(*value));
      return Shared(value->GetConst(), value);
    }
    default:
      throw DataError("the attribute {:?} is of a kind that is not taken", attribute.GetName());
  }
}

void ReadSubgraph(Importer& importer, Ort::ConstGraph graph) {
  for (const auto& input : graph.GetInputs()) importer.AddInput(InfoOf(input));
  for (const auto& constant : graph.GetInitializers()) {
    if (!importer.Defines(constant.GetName())) {
      importer.AddConstant(constant.GetName(), ConstantOf(constant));
    }
  }
  for (const auto& node : graph.GetNodes()) AddNode(importer, node);
  for (const auto& output : graph.GetOutputs()) importer.AddOutput(output.GetName());
}

}  // namespace

TensorInfo InfoOf(Ort::ConstValueInfo value) {
  TensorInfo info{value.GetName()};
  // The host gives an error for a value that it has no type for.
  const OrtTypeInfo* found = nullptr;
  const Ort::Status status(Ort::GetApi().GetValueInfoTypeInfo(value, &found));
  const Ort::ConstTypeInfo type(found);
  if (found == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return info;
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  info.dtype = DTypeOf(tensor.GetElementType());
  if (!tensor.HasShape()) return info;
  const std::vector<int64_t> sizes = tensor.GetShape();
  const std::vector<const char*> names = tensor.GetSymbolicDimensions();
  info.shape.emplace();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    info.shape->push_back(sizes[axis] >= 0 ? TensorInfo::Size(sizes[axis]) : names[axis]);
  }
  return info;
}

Tensor Borrowed(Ort::ConstValue value) { return Shared(value, nullptr); }

Tensor ConstantOf(Ort::ConstValueInfo value) {
  Ort::ConstValue constant;
  Ort::ThrowOnError(value.GetInitializer(constant));
  if (constant == nullptr) throw DataError("{:?} has no data", value.GetName());
  return Borrowed(constant);
}

std::vector<std::string> NamesOf(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const auto& value : values) names.push_back(value != nullptr ? value.GetName() : "");
  return names;
}

Opsets OpsetsOf(Ort::ConstGraph graph) {
  Opsets opsets;
  for (const auto& [domain, version] : graph.GetOperatorSets()) opsets[domain] = version;
  return opsets;
}

std::vector<Ort::ConstValueInfo> ValuesRead(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = node.GetInputs();
  std::erase_if(values, [](Ort::ConstValueInfo value) { return value == nullptr; });
  for (const auto& value : node.GetImplicitInputs()) values.push_back(value);
  return values;
}

void AddNode(Importer& importer, Ort::ConstNode node) {
  NamedNode named{node.GetDomain(), node.GetOperatorType(), node.GetName(),
                  NamesOf(node.GetInputs()), NamesOf(node.GetOutputs())};
  for (const auto& attribute : node.GetAttributes()) {
    if (attribute.GetType() == ORT_OP_ATTR_GRAPH) continue;
    named.attributes[attribute.GetName()] = ReadAttribute(attribute);
  }
  for (const auto& [key, body] : node.GetSubgraphs()) {
    ReadSubgraph(*(named.subgraphs[key] = importer.Nested()), body);
  }
  importer.AddNode(std::move(named));
}

OnnxModel ReadPartition(Ort::ConstGraph graph, Ort::ConstNode fused) {
  OnnxModel model;
  Importer importer(OpsetsOf(graph));
  for (const auto& input : fused.GetInputs())
    importer.AddInput(model.inputs.emplace_back(InfoOf(input)));
  for (const auto& node : graph.GetNodes()) {
    for (const auto& value : ValuesRead(node)) {
      if (!importer.Defines(value.GetName()))
        importer.AddConstant(value.GetName(), ConstantOf(value));
    }
    AddNode(importer, node);
  }
  for (const auto& output : fused.GetOutputs()) {
    importer.AddOutput(model.outputs.emplace_back(InfoOf(output)).name);
  }
  model.graph = std::move(importer).Finish();
  return model;
}

void CopyTypes(Ort::ConstGraph view, Graph& graph) {
  const std::vector<Ort::ConstNode> nodes = view.GetNodes();
  for (size_t index = 0; index < nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    const std::vector<Ort::ConstValueInfo> outputs = nodes[index].GetOutputs();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TensorInfo info = outputs[i] != nullptr ? InfoOf(outputs[i]) : TensorInfo();
      if (!info.shape) continue;
      Shape shape;
      for (const TensorInfo::Size& size : *info.shape) {
        const auto* number = std::get_if<int64_t>(&size);
        shape.push_back(number != nullptr ? *number : Dim::Unknown());
      }
      graph.values[node.outputs[i]].Set(info.dtype, shape);
    }
    for (const auto& [key, body] : nodes[index].GetSubgraphs()) {
      const auto typed = std::make_shared<Graph>(*std::get<Subgraph>(node.attributes[key]));
      CopyTypes(body, *typed);
      node.attributes[key] = typed;
    }
  }
}

}  // namespace ingot::plugin
