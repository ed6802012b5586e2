#include "tasks/text_graph.h"

#include <algorithm>

#include "graph/tensors.h"

namespace ingot {

void SpecialiseToOneSequence(Graph& graph, size_t most_tokens, bool has_types) {
  const std::vector<Graph::Port> declared = std::exchange(graph.inputs, {});
  std::vector<Node> body = std::exchange(graph.nodes, {});
  if (std::ranges::count(declared, "input_ids", &Graph::Port::name) == 0) {
    throw DataError("the graph has no input \"input_ids\", so it does not take text");
  }
  const Shape shape{1, Dim::UpTo(std::min<size_t>(most_tokens, INT32_MAX))};
  const ValueId ids = graph.AddInput("input_ids", DType::kInt64, shape);
  const ValueId sizes = graph.Emit("Shape", {ids});

  for (const auto& [name, id] : declared) {
    const Value& input = graph.values[id];
    if (input.known() && (input.rank() != 2 || input.shape[1].is_concrete())) {
      throw DataError("the input {:?} is {}, but text needs [batch, length] with any length", name,
                      input);
    }
    ValueId source = ids;
    if (name == "token_type_ids") {
      source = has_types
                   ? graph.AddInput(name, DType::kInt64, shape)
                   : graph.Emit("ConstantOfShape", {sizes}, {{"value", Scalar(DType::kInt64, 0)}});
    } else if (name == "attention_mask") {
      source = graph.Emit("ConstantOfShape", {sizes}, {{"value", Scalar(DType::kInt64, 1)}});
    } else if (name == "position_ids") {
      const ValueId length = graph.Emit("Gather", {sizes, graph.Int(1)});
      source =
          graph.Emit("Reshape", {graph.Emit("Range", {graph.Int(0), length, graph.Int(1)}), sizes});
    } else if (name != "input_ids") {
      throw DataError("a tokenizer does not give the input {:?}", name);
    }
    const DType dtype = input.known() ? input.dtype : DType::kInt64;
    graph.nodes.push_back({"Cast", {source}, {id}, {{"to", static_cast<int64_t>(dtype)}}});
  }
  std::ranges::move(body, std::back_inserter(graph.nodes));
}

ValueId AddSecondStartInput(Graph& graph) {
  return graph.AddInput("second_start", DType::kInt64, {1});
}

Operand TokenOperand(const Graph::Port& input, const Encoding& encoding) {
  if (input.name == "second_start") {
    static_assert(sizeof(encoding.second_start) == sizeof(int64_t));
    auto* start = const_cast<size_t*>(&encoding.second_start);
    return {DType::kInt64, {1}, reinterpret_cast<std::byte*>(start)};
  }
  const std::vector<int64_t>& values = input.name == "input_ids" ? encoding.ids : encoding.type_ids;
  return {DType::kInt64,
          {1, std::ssize(values)},
          reinterpret_cast<std::byte*>(const_cast<int64_t*>(values.data()))};
}

}  // namespace ingot
