#include "passes/absorbing.h"

#include "ops/elementwise.h"

namespace ingot {

const Node* Absorber(const Rewriter& graph, ValueId id, std::string_view type, size_t first_unused,
                     int readers) {
  const Node* node = graph.Producer(id, type);
  if (node == nullptr || !graph[id].known() || graph.Readers(id) > readers) return nullptr;
  for (size_t i = first_unused; i < node->inputs.size(); ++i) {
    if (node->inputs[i] != kNoValue) return nullptr;
  }
  return node;
}

ValueId WithInput(Rewriter& graph, const Node& node, size_t index, ValueId value) {
  std::vector<ValueId> inputs = node.inputs;
  inputs.resize(std::max(inputs.size(), index + 1), kNoValue);
  inputs[index] = value;
  return graph.Emit(node.type, inputs, node.attributes);
}

ValueId WithActivation(Rewriter& graph, const Node& node, const std::string& name) {
  Attributes attributes = node.attributes;
  attributes["activation"] = name;
  return graph.Emit(node.type, node.inputs, attributes);
}

Rule ActivationFusion(std::string name, const Node* (*find)(const Rewriter&, ValueId)) {
  return {std::move(name),
          {"Relu", "Gelu", "ingot.Silu", "Sigmoid", "Tanh"},
          [find](Rewriter& graph, const Node& node) -> Replacement {
            const Node* absorber = find(graph, node.input(0));
            if (absorber == nullptr || absorber->attributes.contains("activation")) return {};
            return {WithActivation(graph, *absorber, StepName(node))};
          }};
}

}  // namespace ingot
