#include "mlir/functions.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/attribute_binder.h>
#include <onnx/shape_inference/implementation.h>

#include "onnx/document.h"
#include "onnx/writer.h"

namespace ingot::mlir {
namespace {

using Types = std::vector<onnx::TypeProto>;

int NewestUpTo(int opset, const std::vector<int>& versions) {
  int newest = 0;
  for (const int version : versions) newest = version <= opset ? std::max(newest, version) : newest;
  return newest;
}

std::optional<onnx::FunctionProto> BoundBody(const onnx::NodeProto& node, int opset,
                                             const Types& inputs) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Instance()->GetSchema(
      node.op_type(), opset, std::string(CanonicalDomain(node.domain())));
  if (schema == nullptr) return std::nullopt;
  const int plain = NewestUpTo(opset, schema->function_opset_versions());
  const int built = NewestUpTo(opset, schema->context_dependent_function_opset_versions());
  if (plain == 0 && built == 0) return std::nullopt;
  onnx::FunctionProto body;
  if (plain > built) {
    body = *schema->GetFunction(plain);
  } else if (!schema->BuildContextDependentFunction(
                 onnx::FunctionBodyBuildContextImpl(node, inputs), body, built)) {
    return std::nullopt;
  }
  onnx::internal::AttributeMap values;
  for (const auto& [name, attribute] : schema->attributes()) {
    if (attribute.default_value.has_type()) values[name] = &attribute.default_value;
  }
  for (const auto& attribute : node.attribute()) values[attribute.name()] = &attribute;
  onnx::internal::AttributeBinder(values).VisitFunction(&body);
  return body;
}

// Only a model can hold types, and have them inferred.
onnx::ModelProto Typed(const onnx::FunctionProto& body, const Types& inputs, const Types& outputs) {
  onnx::ModelProto model;
  *model.mutable_opset_import() = body.opset_import();
  model.set_ir_version(LowestIrVersion(OnnxDocument::OpsetOf(model, "")));
  onnx::GraphProto& graph = *model.mutable_graph();
  *graph.mutable_node() = body.node();
  const auto declare = [](const auto& names, const Types& types, auto& ports) {
    for (int i = 0; i < names.size() && i < std::ssize(types); ++i) {
      onnx::ValueInfoProto& port = *ports.Add();
      port.set_name(names[i]);
      *port.mutable_type() = types[i];
    }
  };
  declare(body.input(), inputs, *graph.mutable_input());
  declare(body.output(), outputs, *graph.mutable_output());
  onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(),
                                     onnx::ShapeInferenceOptions(true, 1, true));
  return model;
}

// Equal for calls that can share a function.
std::string KeyOf(onnx::NodeProto call, int opset, const Types& inputs, const Types& outputs) {
  call.set_name(std::to_string(opset));
  call.clear_doc_string();
  call.clear_metadata_props();
  for (int i = 0; i < call.input_size(); ++i) call.set_input(i, inputs[i].SerializeAsString());
  for (int i = 0; i < call.output_size(); ++i) call.set_output(i, outputs[i].SerializeAsString());
  return call.SerializeAsString();
}

}  // namespace

bool Functions::MayExpand(const onnx::NodeProto& node) const {
  const std::string& type = node.op_type();
  if (!CanonicalDomain(node.domain()).empty()) return expands_all_;
  // ONNX's shape inference fails on the bodies of these two.
  return expands_all_ ? type != "CastLike" && type != "Range" : type == "MeanVarianceNormalization";
}

const onnx::ModelProto* Functions::BodyFor(const onnx::NodeProto& node, int opset,
                                           const Types& inputs, const Types& outputs) {
  const auto [entry, is_new] = by_call_.try_emplace(KeyOf(node, opset, inputs, outputs));
  if (!is_new) return entry->second;
  CallOnnx("its body cannot be expanded", [&] {
    const auto body = BoundBody(node, opset, inputs);
    if (!body) return;
    bodies_.push_back(Typed(*body, inputs, outputs));
    bodies_.back().mutable_graph()->set_name(symbols_.Take(node.op_type()));
    entry->second = &bodies_.back();
  });
  return entry->second;
}

}  // namespace ingot::mlir
