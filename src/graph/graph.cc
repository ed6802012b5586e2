#include "graph/graph.h"

#include <algorithm>

#include "graph/tensors.h"

namespace ingot {

std::string Node::Label() const { return name.empty() ? type : fmt::format("{} {:?}", type, name); }

ValueId Node::Needed(size_t index) const {
  if (input(index) == kNoValue) throw DataError("input {} is missing", index + 1);
  return inputs[index];
}

void Node::RefuseAttribute(std::string_view key, std::string_view problem) {
  throw DataError("the attribute \"{}\" {}", key, problem);
}

void Value::SetConstant(Tensor tensor) {
  static_cast<Operand&>(*this) = Operand::Of(tensor);
  constant = std::move(tensor);
}

ValueId Emitter::Emit(std::string type, std::vector<ValueId> inputs, Attributes attributes) {
  return Add({std::move(type), std::move(inputs), {0}, std::move(attributes)})[0];
}

std::vector<ValueId> Emitter::Inline(const Graph& body, std::span<const ValueId> inputs) {
  if (inputs.size() != body.inputs.size())
    throw DataError("a body takes {} inputs, but is given {}", body.inputs.size(), inputs.size());
  std::vector<ValueId> copies(body.values.size(), kNoValue);
  for (size_t i = 0; i < inputs.size(); ++i) copies[body.inputs[i].value] = inputs[i];
  const auto copy_of = [&](ValueId id) {
    if (id == kNoValue) return id;
    if (copies[id] == kNoValue && body.values[id].is_constant())
      copies[id] = Constant(body.values[id].constant);
    return copies[id];
  };
  for (const Node& node : body.nodes) {
    Node copy = node;
    for (ValueId& id : copy.inputs) id = copy_of(id);
    const std::vector<ValueId> outputs = At(node.Label(), [&] { return Add(std::move(copy)); });
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) copies[node.outputs[i]] = outputs[i];
    }
  }
  std::vector<ValueId> outputs;
  outputs.reserve(body.outputs.size());
  for (const Graph::Port& output : body.outputs) outputs.push_back(copy_of(output.value));
  return outputs;
}

ValueId Emitter::Ints(const std::vector<int64_t>& elements) {
  return Constant(IntVector(elements));
}
ValueId Emitter::Int(int64_t scalar) { return Constant(MakeTensor<int64_t>({}, {&scalar, 1})); }
ValueId Emitter::Float(float scalar) { return Constant(Scalar(DType::kFloat32, scalar)); }

ValueId Graph::NewValue(std::string name) {
  values.emplace_back().name = std::move(name);
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::AddInput(const std::string& name, DType dtype, const Shape& shape) {
  const ValueId id = NewValue(name);
  values[id].Set(dtype, shape);
  inputs.push_back({name, id});
  return id;
}

ValueId Graph::Constant(Tensor tensor) {
  const ValueId id = NewValue();
  values[id].SetConstant(std::move(tensor));
  return id;
}

std::vector<ValueId> Graph::Add(Node node) {
  for (ValueId& id : node.outputs) id = id == kNoValue ? id : NewValue();
  return nodes.emplace_back(std::move(node)).outputs;
}

void EditSubgraphs(Graph& graph, const std::function<void(Graph&)>& edit) {
  for (Node& node : graph.nodes) {
    for (auto& [key, attribute] : node.attributes) {
      auto* body = std::get_if<Subgraph>(&attribute);
      if (body == nullptr) continue;
      auto copy = std::make_shared<Graph>(**body);
      At(node.Label(), [&] { edit(*copy); });
      *body = std::move(copy);
    }
  }
}

void Graph::RemoveUnused() {
  std::vector<bool> used(values.size());
  for (const Port& output : outputs) used[output.value] = true;
  std::vector<Node> kept;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs,
                             [&](ValueId id) { return id != kNoValue && used[id]; })) {
      continue;
    }
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) used[id] = true;
    }
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  nodes = std::move(kept);
  for (size_t id = 0; id < values.size(); ++id) {
    if (!used[id] && values[id].is_constant()) values[id] = {};
  }
}

}  // namespace ingot
