#include "passes/widen.h"

#include <algorithm>

#include "graph/tensors.h"

namespace ingot {
namespace {

constexpr auto kHalf = static_cast<int64_t>(DType::kFloat16);
constexpr auto kSingle = static_cast<int64_t>(DType::kFloat32);

void WidenAttributes(Node& node) {
  if (node.type == "Cast" && node.Int("to", 0) == kHalf) node.attributes["to"] = kSingle;
  for (auto& [key, attribute] : node.attributes) {
    auto* tensor = std::get_if<Tensor>(&attribute);
    if (tensor != nullptr && tensor->dtype() == DType::kFloat16)
      *tensor = Converted(*tensor, DType::kFloat32);
  }
}

}  // namespace

void WidenHalves(Graph& graph) {
  const auto cast = [&](ValueId id, int64_t to) { return graph.Emit("Cast", {id}, {{"to", to}}); };
  const auto is_half = [&](ValueId id) {
    return id != kNoValue && graph.values[id].dtype == DType::kFloat16;
  };
  // In a float32 graph, a cast to float16 is there for its rounding.
  if (std::ranges::none_of(graph.values,
                           [](const Value& value) { return value.dtype == DType::kFloat16; }))
    return;

  for (Node& node : std::exchange(graph.nodes, {})) {
    WidenAttributes(node);
    if (node.type == "Gather" && is_half(node.input(0))) {
      const ValueId rows = graph.Emit("Gather", node.inputs, node.attributes);
      node = {"Cast", {rows}, node.outputs, {{"to", kSingle}}};
    }
    const bool has_experts = node.type == "com.microsoft.MoE" ||
                             node.type == "com.microsoft.QMoE" || node.type == "ingot.Experts";
    for (size_t i = 0;
         i < (has_experts ? std::min<size_t>(2, node.inputs.size()) : node.inputs.size()); ++i) {
      if (is_half(node.inputs[i])) node.inputs[i] = cast(node.inputs[i], kSingle);
    }
    graph.nodes.push_back(std::move(node));
  }
  for (Graph::Port& output : graph.outputs) {
    if (is_half(output.value)) output.value = cast(output.value, kHalf);
  }
}

}  // namespace ingot
