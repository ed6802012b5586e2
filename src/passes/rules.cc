#include "passes/rules.h"

#include "ops/shapes.h"
#include "passes/convolution_foldings.h"

namespace ingot {

Rules AllRules() {
  Rules all;
  for (const auto part :
       {QuantisedPatterns, Expansions, Simplifications, LayoutRules, ActivationFusions, NormFusions,
        AttentionFusions, StackedHeadRules, ExpertFusions, LinearFusions, ConvolutionFoldings}) {
    for (Rule& rule : part()) all.push_back(std::move(rule));
  }
  return all;
}

ValueId JoinedHeads(Rewriter& graph, ValueId x, const std::vector<int64_t>& order) {
  const Shape& shape = graph[x].shape;
  return JoinHeads(graph, x, shape.size() == 4 ? shape[order[2]] * shape[order[3]] : Dim::Unknown(),
                   order);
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

std::optional<Cut> CutOf(const Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return std::nullopt;
  const auto single = [&](size_t input, const char* attribute, double absent) {
    if (const auto listed = node.Ints(attribute)) {
      return listed->size() == 1 ? std::optional<double>(listed->front()) : std::nullopt;
    }
    return node.input(input) == kNoValue ? absent : graph[node.input(input)].Number();
  };
  const bool is_slice = node.type == "Slice";
  const auto first = single(1, "starts", 0);
  const auto axis = is_slice ? single(3, "axes", 0) : node.Int("axis", 0);
  if (!first || !axis || single(4, "steps", 1) != 1 || std::abs(*first) > INT32_MAX)
    return std::nullopt;
  const Shape& shape = graph[node.inputs[0]].shape;
  Cut cut{Axis(static_cast<int64_t>(*axis), shape.size()), static_cast<int64_t>(*first), 1};
  if (is_slice) cut.size = graph[node.outputs[0]].shape[cut.axis];
  if (cut.first < 0 && shape[cut.axis].is_concrete()) cut.first += shape[cut.axis].value();
  if (cut.first < 0 || !ProvablyAtMost(cut.size + cut.first, shape[cut.axis])) return std::nullopt;
  return cut;
}

bool IsRowOf(const Value& row, const Value& matrix) {
  return row.is_constant() && row.dtype == DType::kFloat32 && row.rank() >= 1 &&
         row.rank() <= matrix.rank() && row.shape.back() == matrix.shape.back() &&
         row.shape.back() != 0 && Count(row.shape) == row.shape.back();
}

}  // namespace ingot
