#include "passes/rules.h"

#include "ops/shapes.h"

namespace ingot {

Rules AllRules() {
  Rules all;
  for (const auto part : {Expansions, Simplifications, LayoutRules, ActivationFusions, NormFusions,
                          AttentionFusions, LinearFusions}) {
    for (Rule& rule : part()) all.push_back(std::move(rule));
  }
  return all;
}

bool WorksOnLastAxis(const Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return false;
  const size_t rank = graph[node.inputs[0]].rank();
  Sizes axes{node.Int("axis", node.type == "Softmax" && node.opset < 13 ? 1 : -1)};
  if (node.type.starts_with("Reduce")) {
    if (node.Int("keepdims", 1) == 0) return false;
    const std::vector<int64_t> listed = node.Ints("axes").value_or(std::vector<int64_t>());
    axes = node.input(1) != kNoValue ? IntsOf(graph[node.input(1)])
                                     : Sizes(listed.begin(), listed.end());
  }
  return axes.size() == 1 && Axis(axes[0], rank) == rank - 1;
}

bool IsRowOf(const Value& row, const Value& matrix) {
  return row.is_constant() && row.dtype == DType::kFloat32 && row.rank() >= 1 &&
         row.rank() <= matrix.rank() && row.shape.back() == matrix.shape.back() &&
         Count(row.shape) == row.shape.back();
}

}  // namespace ingot
