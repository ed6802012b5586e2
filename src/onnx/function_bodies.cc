#include "onnx/function_bodies.h"

#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>

#include <set>

#include "graph/tensors.h"
#include "onnx/proto_reader.h"

namespace ingot {
namespace {

const onnx::OpSchema* SchemaOf(std::string_view type, int opset) {
  const size_t dot = type.rfind('.');
  const std::string domain(dot == std::string_view::npos ? "" : type.substr(0, dot));
  // Asking first spares a model with no such node the time to load every schema.
  if (domain == "ingot" || domain == "com.microsoft") return nullptr;
  return onnx::OpSchemaRegistry::Schema(std::string(type.substr(dot + 1)), opset, domain);
}

// Enough of a node for ONNX to choose its body.
std::optional<onnx::NodeProto> ProtoOf(const Node& node) {
  onnx::NodeProto proto;
  for (const ValueId id : node.inputs) proto.add_input(id == kNoValue ? "" : "given");
  for (const ValueId id : node.outputs) proto.add_output(id == kNoValue ? "" : "wanted");
  for (const auto& [key, attribute] : node.attributes) {
    if (std::holds_alternative<Subgraph>(attribute)) return std::nullopt;
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (!std::is_same_v<T, Tensor> && !std::is_same_v<T, Subgraph>)
            *proto.add_attribute() = onnx::MakeAttribute(key, value);
        },
        attribute);
  }
  return proto;
}

onnx::TypeProto TypeOf(const Operand* operand) {
  onnx::TypeProto type;
  if (operand == nullptr || !operand->known() || IsContainer(operand->dtype)) return type;
  type.mutable_tensor_type()->set_elem_type(static_cast<int>(operand->dtype));
  auto* shape = type.mutable_tensor_type()->mutable_shape();
  for (const Dim& size : operand->shape) {
    auto* dim = shape->add_dim();
    if (size.is_concrete()) dim->set_dim_value(size.value());
  }
  return type;
}

std::optional<onnx::FunctionProto> FunctionOf(const onnx::OpSchema& schema, const Node& node,
                                              std::span<const Operand* const> inputs) {
  if (schema.HasFunction()) return *schema.GetFunction();
  const std::optional<onnx::NodeProto> proto = ProtoOf(node);
  if (!schema.HasContextDependentFunction() || !proto) return std::nullopt;
  std::vector<onnx::TypeProto> types;
  for (const Operand* input : inputs) types.push_back(TypeOf(input));
  onnx::FunctionProto function;
  try {
    if (!schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(*proto, types),
                                              function))
      return std::nullopt;
  } catch (const std::exception& error) {
    throw DataError("{}", error.what());
  }
  return function;
}

}  // namespace

bool HasFunctionBody(std::string_view type, int opset) {
  const onnx::OpSchema* schema = SchemaOf(type, opset);
  return schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction());
}

std::optional<Graph> FunctionBodyOf(const Node& node, std::span<const Operand* const> inputs) {
  if (!HasFunctionBody(node.type, node.opset)) return std::nullopt;
  const onnx::OpSchema& schema = *SchemaOf(node.type, node.opset);
  if (std::ssize(inputs) < schema.min_input())
    throw DataError("input {} is missing", inputs.size() + 1);
  for (int i = 0; i < schema.min_input(); ++i) node.Needed(i);
  for (const auto& [key, attribute] : schema.attributes()) {
    if (attribute.required && !node.attributes.contains(key))
      Node::RefuseAttribute(key, "is missing");
  }
  std::optional<onnx::FunctionProto> function = FunctionOf(schema, node, inputs);
  if (!function) return std::nullopt;
  for (const auto& [key, attribute] : schema.attributes()) {
    if (attribute.default_value.has_type())
      *function->add_attribute_proto() = attribute.default_value;
  }
  // A body in another domain may leave the version of the default one to its model.
  if (!OpsetsOf(*function).contains("")) function->add_opset_import()->set_version(kNewestOpset);
  std::vector<bool> given;
  for (const Operand* input : inputs) given.push_back(input != nullptr);
  Graph body = ProtoReader().ReadFunction(*std::move(function), node.attributes, given);
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i]) body.inputs.insert(body.inputs.begin() + i, {"", body.NewValue()});
  }
  return body;
}

std::vector<std::string> StandardTypes() {
  std::set<std::string> types;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (schema.domain().empty()) types.insert(schema.Name());
  }
  return {types.begin(), types.end()};
}

}  // namespace ingot
