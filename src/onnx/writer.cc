#include "onnx/writer.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/unique_names.h"
#include "graph/tensors.h"

namespace ingot {
namespace {

// What the graphs of one model share. ONNX wants names to be unique across all of them.
struct Shared {
  OnnxDocument document;
  UniqueNames value_names;
  UniqueNames node_names;
  std::map<std::string, int> opsets;
  std::map<Dim::Symbol, std::string> axis_names;
};

void Declare(const TensorInfo& info, onnx::ValueInfoProto& proto) {
  proto.set_name(info.name);
  if (info.dtype == DType::kUnknown) return;
  onnx::TypeProto* inner = proto.mutable_type();
  for (const DType container : info.containers) {
    inner = container == DType::kSequence ? inner->mutable_sequence_type()->mutable_elem_type()
                                          : inner->mutable_optional_type()->mutable_elem_type();
  }
  auto& type = *inner->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(info.dtype));
  if (!info.shape) return;
  auto& shape = *type.mutable_shape();
  for (const TensorInfo::Size& size : *info.shape) {
    auto& dim = *shape.add_dim();
    if (const auto* number = std::get_if<int64_t>(&size)) {
      dim.set_dim_value(*number);
    } else if (!std::get<std::string>(size).empty()) {
      dim.set_dim_param(std::get<std::string>(size));
    }
  }
}

class GraphWriter {
 public:
  GraphWriter(Shared& shared, const Graph& graph, onnx::GraphProto& proto)
      : shared_(shared), graph_(graph), proto_(proto), names_(graph.values.size()) {}

  void WriteMain(const OnnxModel& model) {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const auto& [name, id] = graph_.inputs[i];
      names_[id] = shared_.value_names.Take(name);
      Declare(model.inputs[i], *proto_.add_input());
      NameAxes(model.inputs[i], graph_.values[id]);
    }
    WriteBody();
    for (int i = 0; i < proto_.output_size(); ++i) {
      if (model.outputs[i].dtype == DType::kUnknown) continue;
      proto_.mutable_output(i)->Clear();
      Declare(model.outputs[i], *proto_.mutable_output(i));
    }
  }

 private:
  void WriteSubgraph(std::span<const std::string> captures) {
    const size_t own = graph_.inputs.size() - captures.size();
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const auto& [name, id] = graph_.inputs[i];
      names_[id] =
          i < own ? shared_.value_names.Take(name.empty() ? "input" : name) : captures[i - own];
      if (i < own) Declare(InfoOf(id, names_[id]), *proto_.add_input());
    }
    WriteBody(/*own_inputs=*/own);
  }

  void NameAxes(const TensorInfo& info, const Value& value) {
    if (!info.shape || info.shape->size() != value.rank()) return;
    for (size_t axis = 0; axis < value.rank(); ++axis) {
      const auto* name = std::get_if<std::string>(&(*info.shape)[axis]);
      if (name == nullptr || !value.shape[axis].is_symbol()) continue;
      shared_.axis_names.try_emplace(value.shape[axis].symbols()[0], *name);
    }
  }

  void WriteBody(size_t own_inputs = SIZE_MAX) {
    const auto inputs = std::span(graph_.inputs).first(std::min(own_inputs, graph_.inputs.size()));
    // An output names its value, unless that has a name already or is not made by a node.
    std::vector<std::string> ports;
    for (const auto& [name, id] : graph_.outputs) {
      const bool is_captured = std::ranges::count(graph_.inputs, id, &Graph::Port::value) >
                               std::ranges::count(inputs, id, &Graph::Port::value);
      const bool is_itself = !name.empty() && names_[id] == name && !is_captured;
      ports.push_back(is_itself ? name : shared_.value_names.Take(name.empty() ? "output" : name));
      if (names_[id].empty() && !graph_.values[id].is_constant()) names_[id] = ports.back();
    }
    for (const Node& node : graph_.nodes) At(node.Label(), [&] { WriteNode(node, ports); });
    for (size_t i = 0; i < ports.size(); ++i) {
      const ValueId id = graph_.outputs[i].value;
      Declare(InfoOf(id, ports[i]), *proto_.add_output());
      if (names_[id] == ports[i]) continue;
      onnx::NodeProto& copy = *proto_.add_node();
      copy.set_op_type("Identity");
      copy.add_input(NameOf(id, "constant"));
      copy.add_output(ports[i]);
    }
  }

  void WriteNode(const Node& node, const std::vector<std::string>& ports) {
    const size_t dot = node.type.rfind('.');
    const std::string domain = dot == std::string::npos ? "" : node.type.substr(0, dot);
    if (domain == "ingot") throw DataError("ONNX has no such operator");
    if (shared_.opsets.try_emplace(domain, node.opset).first->second != node.opset) {
      throw DataError("it is of opset {}, but others are of {}", node.opset,
                      shared_.opsets[domain]);
    }
    onnx::NodeProto& proto = *proto_.add_node();
    proto.set_op_type(node.type.substr(dot + 1));
    if (!domain.empty()) proto.set_domain(domain);
    proto.set_name(shared_.node_names.Take(node.name.empty() ? proto.op_type() : node.name));

    std::vector<std::string> inputs;
    for (const ValueId id : node.inputs)
      inputs.push_back(NameOf(id, fmt::format("{}/input_{}", proto.name(), inputs.size())));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      proto.add_output(NameOf(id, fmt::format("{}/output_{}", proto.name(), i)));
      if (id != kNoValue && graph_.values[id].known() &&
          std::ranges::count(ports, names_[id]) == 0) {
        Declare(InfoOf(id, names_[id]), *proto_.add_value_info());
      }
    }
    size_t captures = 0;
    for (const auto& [key, value] : node.attributes) {
      if (key.starts_with("ingot.")) continue;
      onnx::AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(key);
      std::visit(
          [&]<class T>(const T& held) {
            if constexpr (std::is_same_v<T, Subgraph>) {
              captures = held->captures;
              attribute.set_type(onnx::AttributeProto::GRAPH);
              attribute.mutable_g()->set_name(key);
              GraphWriter(shared_, *held, *attribute.mutable_g())
                  .WriteSubgraph(std::span(inputs).last(captures));
            } else {
              Set(attribute, held);
            }
          },
          value);
    }
    proto.mutable_input()->Assign(inputs.begin(), inputs.end() - captures);
  }

  static void Set(onnx::AttributeProto& attribute, const std::vector<std::string>& texts) {
    attribute.set_type(onnx::AttributeProto::STRINGS);
    attribute.mutable_strings()->Assign(texts.begin(), texts.end());
  }
  static void Set(onnx::AttributeProto& attribute, int64_t number) {
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(number);
  }
  static void Set(onnx::AttributeProto& attribute, float number) {
    attribute.set_type(onnx::AttributeProto::FLOAT);
    attribute.set_f(number);
  }
  static void Set(onnx::AttributeProto& attribute, const std::string& text) {
    attribute.set_type(onnx::AttributeProto::STRING);
    attribute.set_s(text);
  }
  static void Set(onnx::AttributeProto& attribute, const std::vector<int64_t>& numbers) {
    attribute.set_type(onnx::AttributeProto::INTS);
    attribute.mutable_ints()->Assign(numbers.begin(), numbers.end());
  }
  static void Set(onnx::AttributeProto& attribute, const std::vector<float>& numbers) {
    attribute.set_type(onnx::AttributeProto::FLOATS);
    attribute.mutable_floats()->Assign(numbers.begin(), numbers.end());
  }
  void Set(onnx::AttributeProto& attribute, const Tensor& tensor) {
    attribute.set_type(onnx::AttributeProto::TENSOR);
    WriteTensor(tensor, *attribute.mutable_t());
  }

  void WriteTensor(const Tensor& tensor, onnx::TensorProto& proto) {
    proto.set_data_type(static_cast<int>(tensor.dtype()));
    proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
    if (tensor.dtype() == DType::kString) {
      for (size_t i = 0; i < Operand::Of(tensor).count(); ++i)
        proto.add_string_data(tensor.string(i));
      return;
    }
    if (IsContainer(tensor.dtype()))
      throw DataError("ONNX has no constant {}", Name(tensor.dtype()));
    const auto stored = std::make_shared<Tensor>(ToStored(tensor));
    shared_.document.SetData(proto, {stored->bytes(), stored});
  }

  // A constant is written when it is first named.
  std::string NameOf(ValueId id, const std::string& fallback) {
    if (id == kNoValue) return "";
    if (!names_[id].empty()) return names_[id];
    const Value& value = graph_.values[id];
    names_[id] = shared_.value_names.Take(value.name.empty() ? fallback : value.name);
    if (value.is_constant()) {
      onnx::TensorProto& tensor = *proto_.add_initializer();
      tensor.set_name(names_[id]);
      WriteTensor(value.constant, tensor);
    }
    return names_[id];
  }

  TensorInfo InfoOf(ValueId id, const std::string& name) const {
    const Value& value = graph_.values[id];
    if (IsContainer(value.dtype)) {
      if (IsContainer(value.item_dtype)) return {name};
      return {name,
              value.item_dtype,
              std::vector<TensorInfo::Size>(value.item_rank, ""),
              {value.dtype}};
    }
    TensorInfo info{name, value.dtype, std::vector<TensorInfo::Size>()};
    for (const Dim& dim : value.shape) {
      const auto axis = shared_.axis_names.find(dim.is_symbol() ? dim.symbols()[0] : 0);
      if (dim.is_concrete()) {
        info.shape->emplace_back(dim.value());
      } else {
        info.shape->emplace_back(axis == shared_.axis_names.end() ? "" : axis->second);
      }
    }
    return info;
  }

  Shared& shared_;
  const Graph& graph_;
  onnx::GraphProto& proto_;
  std::vector<std::string> names_;
};

}  // namespace

int64_t LowestIrVersion(int64_t opset) {
  // The first opset of each version from 4 on. Version 3 would need initializers to be inputs.
  constexpr auto kFirstOpsets = std::to_array<int64_t>({10, 11, 12, 15, 19, 21, 23, 24, 25});
  return 4 + std::ranges::count_if(kFirstOpsets, [&](int64_t first) { return first <= opset; });
}

OnnxDocument WriteOnnx(const OnnxModel& model, const std::string& name) {
  Shared shared;
  onnx::ModelProto& proto = shared.document.proto();
  proto.set_producer_name("ingot");
  proto.set_producer_version(INGOT_VERSION);
  proto.mutable_graph()->set_name(name);
  GraphWriter(shared, model.graph, *proto.mutable_graph()).WriteMain(model);

  constexpr int kUsualOpset = 17;
  shared.opsets.try_emplace("", kUsualOpset);
  for (const auto& [domain, version] : shared.opsets) {
    auto& opset = *proto.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  proto.set_ir_version(LowestIrVersion(shared.opsets[""]));
  return std::move(shared.document);
}

}  // namespace ingot
