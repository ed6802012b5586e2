// Standard operators can only run every expert on every row, and weigh most results by zero. This
// finds that form, so that only the chosen experts run.

#include <algorithm>

#include "ops/shapes.h"
#include "passes/pattern.h"
#include "passes/rules.h"

namespace ingot {
namespace {

bool IsStack(const Value& value) {
  return value.is_constant() && value.dtype == DType::kFloat32 && value.rank() == 3;
}

// Whether a value counts from 0, as the numbers of all experts do.
bool IsCounting(const Value& value) {
  if (!value.is_constant() || value.dtype != DType::kInt64 || value.rank() != 1) return false;
  int64_t next = 0;
  return std::ranges::all_of(value.elements<int64_t>(), [&](int64_t x) { return x == next++; });
}

// A node whose second input names this one axis.
Pattern On(const char* type, const Pattern& x, int64_t axis) {
  return Pattern::Op(type, {x, static_cast<double>(axis)}, [](const Rewriter&, const Node& node) {
    return node.type != "ReduceSum" || node.Int("keepdims", 1) == 0;
  });
}

bool IsLastOfTwo(const Rewriter& graph, const Node& node) {
  return graph[node.inputs[0]].rank() == 2 && Axis(node.Int("axis", -1), 2) == 1;
}

struct Mixture {
  Pattern x;
  Pattern rows = Pattern::Op("Reshape", {x});
  Pattern up = Pattern::Where(IsStack);
  Pattern up_bias = Pattern::Where(IsStack);
  Pattern both = Pattern::Op("MatMul", {rows, up}) + up_bias;
  Pattern first_half = Pattern::Op("Slice", {both});
  Pattern second_half = Pattern::Op("Slice", {both});
  // Of the gate, and the two of the other half.
  std::array<Pattern, 3> limits{Pattern::Scalar(), Pattern::Scalar(), Pattern::Scalar()};
  Pattern alpha = Pattern::Scalar();
  Pattern beta = Pattern::Scalar();
  Pattern gate = Pattern::Op("Min", {first_half, limits[0]});
  Pattern linear = Pattern::Op("Min", {Pattern::Op("Max", {second_half, limits[1]}), limits[2]});
  Pattern hidden = (linear + beta) * (gate * Pattern::Op("Sigmoid", {gate * alpha}));
  Pattern down = Pattern::Where(IsStack);
  Pattern down_bias = Pattern::Where(IsStack);
  Pattern results = Pattern::Op("MatMul", {hidden, down}) + down_bias;

  Pattern logits;
  Pattern flat_logits = Pattern::Op("Reshape", {logits});
  Pattern best = Pattern::Op("TopK", {flat_logits}, IsLastOfTwo);
  Pattern chosen;
  Pattern numbers = Pattern::Where(IsCounting);
  Pattern spread =
      Pattern::Op("Where", {Pattern::Op("Equal", {On("Unsqueeze", chosen, 2), numbers}),
                            On("Unsqueeze", Pattern::Op("Softmax", {best}, IsLastOfTwo), 2), 0.0});
  Pattern weights =
      Pattern::Op("Transpose", {On("ReduceSum", spread, 1)}, [](const Rewriter&, const Node& node) {
        return node.Ints("perm") == std::vector<int64_t>{1, 0};
      });
  Pattern formula =
      Pattern::Op("Reshape", {On("ReduceSum", results* On("Unsqueeze", weights, 2), 0)});

  bool ShapesFit(const Rewriter& graph, const Match& m) const {
    const Dim experts = graph[m[up]].shape[0];
    const Dim channels = graph[m[x]].shape.back();
    const Dim inner = graph[m[down]].shape[1];
    const Dim count = graph[m[rows]].shape[0];
    const auto has = [&](const Pattern& part, const Shape& shape) {
      return graph[m[part]].shape == shape;
    };
    const auto is_half = [&](const Pattern& part, const Dim& first) {
      const std::optional<Cut> cut = CutOf(graph, *graph.Producer(m[part]));
      return cut && cut->axis == 2 && first == cut->first && cut->size == inner;
    };
    return has(rows, {count, channels}) && has(flat_logits, {count, experts}) &&
           has(numbers, {experts}) && has(up, {experts, channels, inner * 2}) &&
           has(up_bias, {experts, 1, inner * 2}) && has(down, {experts, inner, channels}) &&
           has(down_bias, {experts, 1, channels}) && is_half(first_half, 0) &&
           is_half(second_half, inner);
  }

  ValueId Fuse(Rewriter& graph, const Match& m) const {
    const auto number = [&](const Pattern& part) {
      return static_cast<float>(graph[m[part]].Number().value());
    };
    const Node& top = *graph.Producer(m[best]);
    const Dim count = graph[m[best]].shape[1];
    const float limit = number(limits[0]);
    if (top.outputs != std::vector{m[best], m[chosen]} || top.Int("largest", 1) == 0 ||
        !count.is_concrete() || graph[m[x]].rank() == 0 || graph[m[x]].is_constant() ||
        graph[m[rows]].rank() != 2 || number(limits[1]) != -limit || number(limits[2]) != limit ||
        !ShapesFit(graph, m)) {
      return kNoValue;
    }
    const auto flat = [&](const Pattern& bias) { return graph.Emit("Flatten", {m[bias]}); };
    return graph.Emit("ingot.Experts",
                      {m[x], m[logits], m[up], m[down], flat(up_bias), flat(down_bias)},
                      {{"chosen", count.value()},
                       {"renormalise", 1},
                       {"transposed", 1},
                       {"alpha", number(alpha)},
                       {"beta", number(beta)},
                       {"limit", limit}});
  }
};

}  // namespace

Rules ExpertFusions() {
  const Mixture mixture;
  return {FormulaRule("experts", {"Reshape"}, mixture.formula, mixture.x,
                      std::bind_front(&Mixture::Fuse, mixture))};
}

}  // namespace ingot
