#include "onnx/proto_reader.h"

#include <algorithm>

#include "graph/tensors.h"

namespace ingot {

TensorInfo InfoOf(const onnx::ValueInfoProto& proto) {
  TensorInfo info{proto.name()};
  const onnx::TypeProto* type = &proto.type();
  while (type->has_optional_type() || type->has_sequence_type()) {
    info.containers.push_back(type->has_optional_type() ? DType::kOptional : DType::kSequence);
    type = type->has_optional_type() ? &type->optional_type().elem_type()
                                     : &type->sequence_type().elem_type();
  }
  if (type->has_map_type() || type->has_sparse_tensor_type())
    throw DataError("{:?} is a map or a sparse tensor, which are not supported", proto.name());
  const auto& tensor = type->tensor_type();
  if (tensor.elem_type() != 0) info.dtype = DTypeNumbered(tensor.elem_type());
  if (tensor.has_shape()) info.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      info.shape->emplace_back(dim.dim_value());
    } else {
      info.shape->emplace_back(dim.dim_param());
    }
  }
  return info;
}

void ProtoReader::Declare(const onnx::FunctionProto& function) {
  functions_[{QualifiedType(function.domain(), function.name()), function.overload()}] = &function;
}

void ProtoReader::ReadGraph(onnx::GraphProto& proto, Importer& importer) {
  // Protobuf's own limit is about the same, but does not see through functions.
  constexpr size_t kDeepest = 32;
  if (open_graphs_++ == kDeepest) throw DataError("graphs are nested more than {} deep", kDeepest);
  for (onnx::TensorProto& tensor : *proto.mutable_initializer()) {
    At(fmt::format("initializer {:?}", tensor.name()),
       [&] { importer.AddConstant(tensor.name(), tensors_.Read(tensor)); });
  }
  for (onnx::SparseTensorProto& tensor : *proto.mutable_sparse_initializer()) {
    At(fmt::format("initializer {:?}", tensor.values().name()),
       [&] { importer.AddConstant(tensor.values().name(), tensors_.ReadDense(tensor)); });
  }
  for (const auto& input : proto.input()) {
    if (!importer.Defines(input.name())) importer.AddInput(InfoOf(input));
  }
  for (onnx::NodeProto& node : *proto.mutable_node()) ReadNode(node, importer);
  for (const auto& output : proto.output()) importer.AddOutput(output.name());
  if (proto.output().empty()) throw DataError("the graph has no outputs");
  --open_graphs_;
}

Graph ProtoReader::ReadFunction(onnx::FunctionProto function, const Attributes& arguments,
                                const std::vector<bool>& given) {
  constexpr size_t kMostDepth = 64;
  constexpr size_t kMostInlinedNodes = size_t{1} << 20;
  constexpr size_t kMostInlinedBytes = size_t{1} << 30;
  inlined_bytes_ += function.ByteSizeLong();
  if (arguments_.size() >= kMostDepth || inlined_nodes_ > kMostInlinedNodes ||
      inlined_bytes_ > kMostInlinedBytes) {
    throw DataError(
        "functions call each other more than {} deep, or expand to more than {} nodes or 1 GiB",
        kMostDepth, kMostInlinedNodes);
  }
  if (std::ssize(given) > function.input_size())
    throw DataError("there are {} inputs, but at most {} are taken", given.size(),
                    function.input_size());
  Attributes bound = arguments;
  for (onnx::AttributeProto& fallback : *function.mutable_attribute_proto()) {
    if (auto value = ReadAttribute(fallback)) bound.try_emplace(fallback.name(), *std::move(value));
  }
  Importer importer(OpsetsOf(function));
  for (int i = 0; i < function.input_size(); ++i) {
    i < std::ssize(given) && given[i] ? importer.AddInput({function.input(i)})
                                      : importer.Omit(function.input(i));
  }
  arguments_.push_back(std::move(bound));
  for (onnx::NodeProto& node : *function.mutable_node()) ReadNode(node, importer);
  arguments_.pop_back();
  // ONNX's own bodies define only the outputs that their call has.
  for (const std::string& name : function.output()) {
    if (!importer.Defines(name)) importer.AddConstant(name, Tensor::Optional({}));
    importer.AddOutput(name);
  }
  return std::move(importer).Finish();
}

// Nothing for an argument that the call leaves out, and for kinds that no operator needs.
std::optional<Attribute> ProtoReader::ReadAttribute(onnx::AttributeProto& proto) {
  if (!proto.ref_attr_name().empty()) {
    if (arguments_.empty()) throw DataError("an attribute refers to a function's, outside one");
    const auto found = arguments_.back().find(proto.ref_attr_name());
    return found != arguments_.back().end() ? std::optional(found->second) : std::nullopt;
  }
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return proto.i();
    case onnx::AttributeProto::FLOAT:
      return proto.f();
    case onnx::AttributeProto::STRING:
      return proto.s();
    case onnx::AttributeProto::INTS:
      return std::vector(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector(proto.floats().begin(), proto.floats().end());
    case onnx::AttributeProto::STRINGS:
      return std::vector(proto.strings().begin(), proto.strings().end());
    case onnx::AttributeProto::TENSOR:
      return tensors_.Read(*proto.mutable_t());
    case onnx::AttributeProto::SPARSE_TENSOR:
      return tensors_.ReadDense(*proto.mutable_sparse_tensor());
    default:
      return std::nullopt;
  }
}

void ProtoReader::ReadNode(onnx::NodeProto& proto, Importer& importer) {
  if (!arguments_.empty()) ++inlined_nodes_;
  NamedNode node{proto.domain(),
                 proto.op_type(),
                 proto.name(),
                 {proto.input().begin(), proto.input().end()},
                 {proto.output().begin(), proto.output().end()}};
  const Node labelled{.type = QualifiedType(node.domain, node.type), .name = node.name};
  const auto function = functions_.find({labelled.type, proto.overload()});
  At(labelled.Label(), [&] {
    for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
      if (attribute.has_g()) {
        ReadGraph(*attribute.mutable_g(), *(node.subgraphs[attribute.name()] = importer.Nested()));
      } else if (auto value = ReadAttribute(attribute)) {
        node.attributes[attribute.name()] = *std::move(value);
      }
    }
    if (function == functions_.end()) return;
    if (!node.subgraphs.empty())
      throw DataError("a graph as a function's argument is not supported");
    std::vector<bool> given;
    for (const std::string& name : node.inputs) given.push_back(!importer.IsOmitted(name));
    importer.AddCall(node, ReadFunction(*function->second, node.attributes, given));
  });
  if (function == functions_.end()) importer.AddNode(std::move(node));
}

}  // namespace ingot
