// Standard operators that are a short formula in others, and forms that only old opsets have.

#include <numeric>

#include "graph/tensors.h"
#include "ops/shapes.h"
#include "passes/rules.h"

namespace ingot {
namespace {

Replacement Clip(Rewriter& graph, const Node& node) {
  ValueId x = node.Needed(0);
  const auto limit = [&](const char* type, size_t input, const char* attribute) {
    const auto* number = node.Find<float>(attribute);
    const ValueId bound = number != nullptr ? Like(graph, *number, x) : node.input(input);
    if (bound != kNoValue) x = graph.Emit(type, {x, bound});
  };
  limit("Max", 1, "min");
  limit("Min", 2, "max");
  return {x};
}

Replacement Swish(Rewriter& graph, const Node& node) {
  const ValueId x = node.Needed(0);
  const ValueId scaled = graph.Emit("Mul", {x, Like(graph, node.Float("alpha", 1), x)});
  return {graph.Emit("Mul", {x, graph.Emit("Sigmoid", {scaled})})};
}

Replacement HardSigmoid(Rewriter& graph, const Node& node) {
  const ValueId x = node.Needed(0);
  const bool is_swish = node.type == "HardSwish";
  const ValueId sloped =
      graph.Emit("Mul", {x, Like(graph, is_swish ? 1.0f / 6 : node.Float("alpha", 0.2f), x)});
  const ValueId line = graph.Emit("Add", {sloped, Like(graph, node.Float("beta", 0.5f), x)});
  const ValueId gate = graph.Emit("Clip", {line}, {{"min", 0.0f}, {"max", 1.0f}});
  return {is_swish ? graph.Emit("Mul", {x, gate}) : gate};
}

Replacement Mean(Rewriter& graph, const Node& node) {
  const ValueId sum = graph.Emit("Sum", node.inputs);
  return {graph.Emit("Div", {sum, Like(graph, static_cast<float>(node.inputs.size()), sum)})};
}

// ONNX's own function body has the comparison the wrong way round.
Replacement Bernoulli(Rewriter& graph, const Node& node) {
  const ValueId chances = node.Needed(0);
  Attributes attributes = node.attributes;
  attributes["dtype"] = static_cast<int64_t>(DType::kFloat64);
  const ValueId draws = graph.Emit("RandomUniformLike", {chances}, attributes);
  const ValueId hits = graph.Emit("Less", {draws, CastTo(graph, chances, DType::kFloat64)});
  return {node.attributes.contains("dtype") ? CastTo(graph, hits, DTypeNumbered(node.Int("dtype")))
                                            : graph.Emit("CastLike", {hits, chances})};
}

Replacement Reduction(Rewriter& graph, const Node& node) {
  const auto reduce = [&](const char* type, ValueId x, bool must_keep_axes = false) {
    Attributes attributes = node.attributes;
    if (must_keep_axes) attributes["keepdims"] = 1;
    return graph.Emit(type, {x, node.input(1)}, attributes);
  };
  ValueId x = node.Needed(0);
  if (node.type == "ReduceL1") return {reduce("ReduceSum", graph.Emit("Abs", {x}))};
  if (node.type == "ReduceSumSquare") return {reduce("ReduceSum", graph.Emit("Mul", {x, x}))};
  if (IsInteger(graph[x].dtype)) x = CastTo(graph, x, DType::kFloat64);
  const auto log_of_sum = [&](ValueId terms) {
    return graph.Emit("Log", {reduce("ReduceSum", terms)});
  };
  if (node.type == "ReduceLogSum") return {graph.Emit("CastLike", {log_of_sum(x), node.input(0)})};
  // Taking out the largest keeps the exponentials in range.
  const ValueId largest = reduce("ReduceMax", x, true);
  const ValueId shift =
      graph.Emit("Where", {graph.Emit("IsInf", {largest}), Like(graph, 0, x), largest});
  const ValueId rest = log_of_sum(graph.Emit("Exp", {graph.Emit("Sub", {x, shift})}));
  return {graph.Emit("CastLike",
                     {graph.Emit("Add", {rest, reduce("ReduceMax", shift)}), node.input(0)})};
}

// A line of zeros stays so.
Replacement LpNormalization(Rewriter& graph, const Node& node) {
  const ValueId x = node.Needed(0);
  const int64_t order = node.Int("p", 2);
  if (order != 1 && order != 2) Node::RefuseAttribute("p", "must be 1 or 2");
  const ValueId norm =
      graph.Emit(order == 1 ? "ReduceL1" : "ReduceL2", {x, graph.Ints({node.Int("axis", -1)})});
  const ValueId is_zero = graph.Emit("Equal", {norm, Like(graph, 0, x)});
  return {graph.Emit("Div", {x, graph.Emit("Where", {is_zero, Like(graph, 1, x), norm})})};
}

// Weights may broadcast over the whole input. The operator takes only a row of them, and ONNX's
// function body flattens them to one.
Replacement NormWeightsApart(Rewriter& graph, const Node& node) {
  const ValueId x = node.Needed(0);
  if (!graph.WasRefused(node) || !graph[x].known()) return {};
  const auto axis = static_cast<int64_t>(Axis(node.Int("axis", -1), graph[x].rank()));
  const auto is_row = [&](ValueId id) {
    return id == kNoValue ||
           std::ranges::equal(graph[id].shape, std::span(graph[x].shape).subspan(axis));
  };
  if (is_row(node.Needed(1)) && is_row(node.input(2))) return {};
  Node plain = node;
  const ValueId row = graph.Emit("Shape", {x}, {{"start", axis}});
  plain.inputs = {x, graph.Emit("Expand", {Like(graph, 1, node.inputs[1]), row})};
  Replacement results = graph.Add(std::move(plain));
  results[0] = Plus(graph, graph.Emit("Mul", {results[0], node.inputs[1]}), node.input(2));
  return results;
}

// Before opset 13, the axes from `axis` on count as one.
Replacement SoftmaxKin(Rewriter& graph, const Node& node) {
  const ValueId x = node.Needed(0);
  if (node.opset < 13) {
    const ValueId rows = graph.Emit("Flatten", {x}, {{"axis", node.Int("axis", 1)}});
    return {graph.Emit("Reshape", {graph.Emit(node.type, {rows}), graph.Emit("Shape", {x})},
                       {{"allowzero", 1}})};
  }
  const int64_t axis = node.Int("axis", -1);
  if (node.type == "Hardmax") {
    const ValueId best = graph.Emit("ArgMax", {x}, {{"axis", axis}, {"keepdims", 0}});
    return {graph.Emit(
        "OneHot", {best, SizeOf(graph, x, axis), graph.Emit("CastLike", {graph.Ints({0, 1}), x})},
        {{"axis", axis}})};
  }
  const ValueId axes = graph.Ints({axis});
  const ValueId shifted = graph.Emit("Sub", {x, graph.Emit("ReduceMax", {x, axes})});
  const ValueId sum = graph.Emit("ReduceSum", {graph.Emit("Exp", {shifted}), axes});
  return {graph.Emit("Sub", {shifted, graph.Emit("Log", {sum})})};
}

// Before opset 7, the second input lines up with the first from an axis on, not at the end.
Replacement OldBroadcast(Rewriter& graph, const Node& node) {
  if (node.opset >= 7 || node.inputs.size() != 2) return {};
  const Value& a = graph[node.Needed(0)];
  const Value& b = graph[node.Needed(1)];
  const bool is_per_channel = node.type == "PRelu" && b.rank() == 1 && a.rank() > 1;
  if (!is_per_channel && (node.Int("broadcast", 0) == 0 || !node.attributes.contains("axis")))
    return {};
  if (!a.known() || !b.known()) throw DataError("the ranks must be known before a run");
  const size_t end = Axis(node.Int("axis", 1), a.rank()) + b.rank();
  std::vector<int64_t> trailing(a.rank() - std::min(end, a.rank()));
  std::iota(trailing.begin(), trailing.end(), b.rank());
  return {graph.Emit(node.type, {node.inputs[0], Unsqueezed(graph, node.inputs[1], trailing)})};
}

}  // namespace

Rules Formulas() {
  return {
      {"clip", {"Clip"}, Clip},
      {"swish", {"Swish"}, Swish},
      {"hard-sigmoid", {"HardSigmoid", "HardSwish"}, HardSigmoid},
      {"mean", {"Mean"}, Mean},
      {"bernoulli", {"Bernoulli"}, Bernoulli},
      {"reduction", {"ReduceL1", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"}, Reduction},
      {"lp-normalization", {"LpNormalization"}, LpNormalization},
      {"norm-weights-apart",
       {"LayerNormalization", "RMSNormalization"},
       NormWeightsApart,
       /*repairs=*/true},
      {"softmax-kin", {"LogSoftmax", "Hardmax"}, SoftmaxKin},
      {"old-broadcast",
       {"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Less", "Greater", "PRelu"},
       OldBroadcast,
       /*repairs=*/true}};
}

}  // namespace ingot
