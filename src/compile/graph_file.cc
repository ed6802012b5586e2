#include "compile/graph_file.h"

#include <algorithm>
#include <map>

#include "base/packed_json.h"
#include "graph/tensors.h"

namespace ingot {
namespace {

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, Container& container, size_t& tensors)
      : graph_(graph), container_(container), tensors_(tensors) {}

  Json Write() {
    Json inputs = Json::array();
    for (const auto& [name, id] : graph_.inputs) {
      inputs.push_back({name, Number(id), graph_.values[id].dtype, Dims(graph_.values[id].shape)});
    }
    Json nodes = Json::array();
    for (const Node& node : graph_.nodes) {
      Json attributes = Json::array();
      for (const auto& [key, value] : node.attributes) {
        attributes.push_back(
            {key, value.index(), std::visit([&](auto& x) { return Of(x); }, value)});
      }
      nodes.push_back({node.type, Numbers(node.inputs), Numbers(node.outputs), attributes,
                       node.opset, node.name});
    }
    Json outputs = Json::array();
    for (const auto& [name, id] : graph_.outputs)
      outputs.push_back(Json::array({name, Number(id)}));
    return {{"values", values_},
            {"inputs", inputs},
            {"nodes", nodes},
            {"outputs", outputs},
            {"captures", graph_.captures}};
  }

 private:
  Json Of(const Subgraph& body) { return GraphWriter(*body, container_, tensors_).Write(); }
  Json Of(const Tensor& tensor) {
    if (tensor.dtype() == DType::kString || IsContainer(tensor.dtype())) {
      Json items = Json::array();
      for (size_t i = 0; i < Operand::Of(tensor).count(); ++i) {
        items.push_back(IsContainer(tensor.dtype()) ? Of(tensor.elements<Tensor>()[i])
                                                    : Json(tensor.string(i)));
      }
      return {tensor.dtype(), tensor.shape(), items};
    }
    const std::string section = fmt::format("tensor {}", tensors_++);
    container_.Add(section, {tensor.bytes(), std::make_shared<Tensor>(tensor)});
    return {tensor.dtype(), tensor.shape(), section};
  }
  static Json Of(const auto& plain) { return plain; }

  // Values are numbered anew, so that those which the passes left behind take no room.
  ValueId Number(ValueId id) {
    if (id == kNoValue) return id;
    const auto [entry, is_new] = numbers_.try_emplace(id, values_.size());
    const Value& value = graph_.values[id];
    if (is_new) values_.push_back(value.is_constant() ? Of(value.constant) : Json());
    return entry->second;
  }

  std::vector<ValueId> Numbers(std::vector<ValueId> ids) {
    for (ValueId& id : ids) id = Number(id);
    return ids;
  }

  // A size, or a symbol's number and its bound.
  Json Dims(const Shape& shape) {
    Json dims = Json::array();
    for (const Dim& dim : shape) {
      const size_t symbol = symbols_.try_emplace(dim.symbols()[0], symbols_.size()).first->second;
      const auto most = static_cast<uint32_t>(dim.Most() <= UINT32_MAX ? dim.Most() : 0);
      dims.push_back(dim.is_concrete() ? Json(dim.value()) : Json{symbol, most});
    }
    return dims;
  }

  const Graph& graph_;
  Container& container_;
  size_t& tensors_;
  Json values_ = Json::array();
  std::map<ValueId, ValueId> numbers_;
  std::map<Dim::Symbol, size_t> symbols_;
};

Graph ReadGraph(const Container& container, const Json& json);

DType ReadDType(const Json& json) {
  const DType dtype = json;
  const bool is_element =
      dtype != DType::kUnknown && dtype != DType::kSequence && dtype != DType::kOptional;
  return is_element ? DTypeNumbered(json) : dtype;
}

Tensor ReadTensor(const Container& container, const Json& json) {
  const DType dtype = ReadDType(json.at(0));
  if (dtype == DType::kString) return Tensor::Strings(json.at(1), json.at(2));
  if (IsContainer(dtype)) {
    std::vector<Tensor> items;
    for (const Json& item : json.at(2)) items.push_back(ReadTensor(container, item));
    if (dtype == DType::kSequence) return Tensor::Sequence(std::move(items));
    return Tensor::Optional(items.empty() ? std::nullopt : std::optional(items[0]));
  }
  const Container::Section& section = container.Get(json.at(2).get<std::string>());
  return {dtype, json.at(1), section.bytes, section.owner};
}

template <size_t kIndex = 0>
Attribute ReadAttribute(const Container& container, size_t index, const Json& json) {
  using T = std::variant_alternative_t<kIndex, Attribute>;
  if constexpr (kIndex + 1 < std::variant_size_v<Attribute>) {
    if (index != kIndex) return ReadAttribute<kIndex + 1>(container, index, json);
  }
  if constexpr (std::is_same_v<T, Tensor>) {
    return ReadTensor(container, json);
  } else if constexpr (std::is_same_v<T, Subgraph>) {
    return std::make_shared<const Graph>(ReadGraph(container, json));
  } else {
    return json.get<T>();
  }
}

Graph ReadGraph(const Container& container, const Json& json) {
  Graph graph;
  graph.captures = json.at("captures");
  for (const Json& value : json.at("values")) {
    value.is_null() ? graph.NewValue() : graph.Constant(ReadTensor(container, value));
  }
  // Anyone may have written the file, so each value must be defined once, before it is read.
  std::vector<bool> defined;
  for (const Value& value : graph.values) defined.push_back(value.is_constant());
  const auto checked = [&](ValueId id, bool is_defined) {
    if (id < 0 || id >= std::ssize(defined) || defined[id] != is_defined)
      throw DataError("the compiled graph is damaged at the value {}", id);
    defined[id] = true;
    return id;
  };
  std::map<size_t, Dim> symbols;
  for (const Json& input : json.at("inputs")) {
    graph.inputs.push_back({input.at(0), checked(input.at(1), false)});
    Value& value = graph.values[graph.inputs.back().value];
    value.dtype = ReadDType(input.at(2));
    for (const Json& dim : input.at(3)) {
      value.shape.push_back(
          dim.is_number() ? Dim(dim.get<int64_t>())
                          : symbols.try_emplace(dim.at(0), Dim::UpTo(dim.at(1))).first->second);
    }
  }
  for (const Json& entry : json.at("nodes")) {
    Node node{entry.at(0), entry.at(1), entry.at(2), {}, entry.at(4), entry.at(5)};
    if (node.outputs.empty() || node.outputs[0] == kNoValue)
      throw DataError("{} has no outputs", node.Label());
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id != kNoValue) checked(id, ids == &node.inputs);
      }
    }
    for (const Json& attribute : entry.at(3)) {
      node.attributes[attribute.at(0)] = ReadAttribute(container, attribute.at(1), attribute.at(2));
    }
    for (const auto& [key, attribute] : node.attributes) {
      const auto* body = std::get_if<Subgraph>(&attribute);
      if (body != nullptr &&
          (*body)->captures > std::min(node.inputs.size(), (*body)->inputs.size()))
        Node::RefuseAttribute(key, "reads more outer values than it is given");
    }
    graph.nodes.push_back(std::move(node));
  }
  for (const Json& output : json.at("outputs")) {
    graph.outputs.push_back({output.at(0), checked(output.at(1), true)});
  }
  return graph;
}

}  // namespace

void SaveGraph(const Graph& graph, Container& container) {
  size_t tensors = 0;
  container.Keep("graph", PackJson(GraphWriter(graph, container, tensors).Write()));
}

Graph LoadGraph(const Container& container) {
  return ReadPacked(container.Text("graph"),
                    [&](const Json& json) { return ReadGraph(container, json); });
}

}  // namespace ingot
