// A norm is found in steps: the division by the root mean square, then the centring before it,
// then the scale and the bias after it.

#include "graph/tensors.h"
#include "passes/pattern.h"
#include "passes/rules.h"

namespace ingot {
namespace {

Pattern MeanOfLastAxis(const Pattern& x) { return Pattern::Op("ReduceMean", {x}, WorksOnLastAxis); }

Rule FuseRmsNorm() {
  const Pattern x;
  const Pattern epsilon = Pattern::Scalar();
  const Pattern root =
      Pattern::Op("Sqrt", {MeanOfLastAxis(Pattern::Op("Pow", {x, 2}) | x * x) + epsilon});
  const Pattern formula = x / root | x * (Pattern::Op("Reciprocal", {root}) | 1 / root);
  return FormulaRule("rms-norm", {"Div", "Mul"}, formula, x, [=](Rewriter& graph, const Match& m) {
    const Dim size = graph[m[x]].shape.back();
    if (!size.is_concrete()) return kNoValue;
    const ValueId ones = graph.Emit("Expand", {graph.Float(1), graph.Ints({size.value()})});
    return graph.Emit("RMSNormalization", {m[x], ones},
                      {{"epsilon", static_cast<float>(graph[m[epsilon]].Number().value())}});
  });
}

Rule FuseCentring() {
  const Pattern x;
  const Pattern scale;
  const Pattern norm =
      Pattern::Op("RMSNormalization", {x - MeanOfLastAxis(x), scale}, WorksOnLastAxis);
  return FormulaRule("layer-norm", {"RMSNormalization"}, norm, x,
                     [=](Rewriter& graph, const Match& m) {
                       return graph.Emit("LayerNormalization", {m[x], m[scale]},
                                         graph.Producer(m[norm])->attributes);
                     });
}

Replacement FuseScaleOrBias(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known() || node.inputs.size() != 2) return {};
  for (size_t side = 0; side < 2; ++side) {
    const ValueId normalised = node.inputs[side];
    const ValueId row = node.inputs[1 - side];
    const Node* norm = graph.Producer(normalised, "LayerNormalization");
    if (norm == nullptr && node.type == "Mul")
      norm = graph.Producer(normalised, "RMSNormalization");
    if (norm == nullptr || norm->input(2) != kNoValue || graph.Readers(normalised) > 1 ||
        !WorksOnLastAxis(graph, *norm) || !IsRowOf(graph[row], graph[normalised])) {
      continue;
    }
    std::vector<ValueId> inputs{norm->input(0), norm->input(1), row};
    if (node.type == "Mul") inputs = {norm->input(0), graph.Emit("Mul", {norm->input(1), row})};
    return {graph.Emit(norm->type, inputs, norm->attributes)};
  }
  return {};
}

}  // namespace

Rules NormFusions() {
  return {FuseRmsNorm(), FuseCentring(), {"norm-weights", {"Mul", "Add"}, FuseScaleOrBias}};
}

}  // namespace ingot
