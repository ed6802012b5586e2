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

ValueId Graph::Emit(std::string type, std::vector<ValueId> inputs, Attributes attributes) {
  const ValueId output = NewValue();
  nodes.push_back({std::move(type), std::move(inputs), {output}, std::move(attributes)});
  return output;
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
