// Finds softmax(scale * Q K' + bias) V, wherever an exporter put the scale and the masks.

#include <cmath>

#include "ops/attention.h"
#include "passes/heads.h"
#include "passes/pattern.h"
#include "passes/rules.h"

namespace ingot {
namespace {

// value = x * factor.
struct Scaled {
  ValueId x;
  double factor = 1;
};

Scaled PeelScale(const Rewriter& graph, ValueId value) {
  static const Pattern kX;
  static const Pattern kFactor = Pattern::Scalar();
  static const Pattern kDivisor = Pattern::Scalar();
  static const Pattern kFormula = kX * kFactor | kX / kDivisor;
  const auto m = Match::Of(graph, kFormula, value);
  if (!m || !graph.Alike(value, (*m)[kX])) return {value};
  const Scaled inner = PeelScale(graph, (*m)[kX]);
  if ((*m)[kFactor] != kNoValue)
    return {inner.x, inner.factor * graph[(*m)[kFactor]].Number().value()};
  return {inner.x, inner.factor / graph[(*m)[kDivisor]].Number().value()};
}

struct Scores {
  ValueId queries;
  ValueId keys;  // Transposed.
  double scale;
  std::vector<Scaled> biases;
  // Where nodes that replace scores by a number so low that adding it would do the same, and
  // which of their inputs the scores are.
  std::vector<std::pair<const Node*, size_t>> masks;
};

std::optional<Scores> ReadScores(const Rewriter& graph, ValueId value, int depth_left = 6) {
  const auto [x, factor] = PeelScale(graph, value);
  const Node* node = graph.Producer(x);
  if (node == nullptr || depth_left == 0) return std::nullopt;
  std::optional<Scores> scores;
  if (node->type == "MatMul") {
    const Scaled queries = PeelScale(graph, node->inputs[0]);
    const Scaled keys = PeelScale(graph, node->inputs[1]);
    scores = {queries.x, keys.x, queries.factor * keys.factor};
  }
  for (size_t side = 0; side < 2 && !scores; ++side) {
    if (node->type == "Add") {
      scores = ReadScores(graph, node->inputs[side], depth_left - 1);
      if (scores) scores->biases.push_back({node->inputs[1 - side]});
    } else if (node->type == "Where" && graph[node->inputs[2 - side]].bounds.high < -1e30) {
      scores = ReadScores(graph, node->inputs[1 + side], depth_left - 1);
      // A bias that is as low would make the sum overflow, where the Where hid it.
      if (scores && (!scores->biases.empty() || !scores->masks.empty())) return std::nullopt;
      if (scores) scores->masks.emplace_back(node, 1 + side);
    }
  }
  if (!scores || (factor != 1 && !scores->masks.empty())) return std::nullopt;
  scores->scale *= factor;
  for (Scaled& bias : scores->biases) bias.factor *= factor;
  return scores;
}

ValueId EmitBias(Rewriter& graph, const Scores& scores) {
  ValueId total = kNoValue;
  const auto add = [&](ValueId term) {
    total = total == kNoValue ? term : graph.Emit("Add", {total, term});
  };
  for (const auto& [where, position] : scores.masks) {
    std::vector<ValueId> inputs = where->inputs;
    inputs[position] = graph.Float(0);
    add(graph.Emit("Where", inputs));
  }
  for (const auto& [bias, factor] : scores.biases) {
    add(graph.Emit("Mul", {bias, graph.Float(static_cast<float>(factor))}));
  }
  return total;
}

// Whether the three are [batch, heads, ...] with no broadcasting, nor any caused by a bias.
bool AreHeads(const Value& q, const Value& k, const Value& v, const Value& weights) {
  for (const Value* x : {&q, &k, &v}) {
    if (x->rank() != 4 || x->shape[0] != q.shape[0] || x->shape[1] != q.shape[1]) return false;
  }
  const auto positive = [](const Dim& dim) { return dim.is_concrete() && dim.value() > 0; };
  const auto kept = [](const Dim& before, const Dim& after) { return before != 1 || after == 1; };
  return positive(q.shape[1]) && positive(q.shape[3]) && positive(v.shape[3]) &&
         k.shape[2] == q.shape[3] && weights.rank() == 4 && kept(q.shape[0], weights.shape[0]) &&
         kept(q.shape[1], weights.shape[1]) && kept(q.shape[2], weights.shape[2]) &&
         kept(k.shape[3], weights.shape[3]);
}

Replacement FuseAttention(Rewriter& graph, const Node& node) {
  static const Pattern kScores;
  static const Pattern kSoftmax = Pattern::Op("Softmax", {kScores}, WorksOnLastAxis);
  static const Pattern kGuarded = Pattern::Op(
      "Where", {Pattern::Op("IsNaN", {kSoftmax}),
                Pattern::Where([](const Value& v) { return v.bounds.IsFilledWith(0); }), kSoftmax});
  static const Pattern kWeights = kGuarded | kSoftmax;
  if (!graph[node.outputs[0]].known()) return {};
  const auto m = Match::Of(graph, kWeights, node.inputs[0]);
  const auto scores = m ? ReadScores(graph, (*m)[kScores]) : std::nullopt;
  if (!scores || !std::isfinite(scores->scale)) return {};
  const Value& q = graph[scores->queries];
  const Value& v = graph[node.inputs[1]];
  if (!AreHeads(q, graph[scores->keys], v, graph[node.inputs[0]])) return {};

  AttentionSettings settings{q.shape[1].value(), q.shape[1].value(), q.shape[3].value(),
                             v.shape[3].value(), static_cast<float>(scores->scale)};
  settings.zero_if_blind = (*m)[kGuarded] != kNoValue;
  const ValueId joined =
      graph.Emit("ingot.Attention",
                 {JoinHeads(graph, scores->queries), JoinHeads(graph, scores->keys, {0, 3, 1, 2}),
                  JoinHeads(graph, node.inputs[1]), EmitBias(graph, *scores)},
                 settings.ToAttributes());
  return {SplitHeads(graph, joined, settings.heads, settings.value_size)};
}

// A bias of zeros does nothing, and without a bias every query sees its own key.
Replacement DropBias(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return {};
  AttentionSettings settings = AttentionSettings::From(node);
  const ValueId bias = node.input(3);
  if (bias != kNoValue && !graph[bias].bounds.IsFilledWith(0)) return {};
  const bool sees_itself = graph[node.inputs[0]].shape[1] == graph[node.inputs[1]].shape[1];
  if (node.inputs.size() == 3 && !(settings.zero_if_blind && sees_itself)) return {};
  settings.zero_if_blind = settings.zero_if_blind && !sees_itself;
  return {graph.Emit(node.type, {node.inputs[0], node.inputs[1], node.inputs[2]},
                     settings.ToAttributes())};
}

}  // namespace

Rules AttentionFusions() {
  return {{"attention", {"MatMul"}, FuseAttention},
          {"attention-without-bias", {"ingot.Attention"}, DropBias}};
}

}  // namespace ingot
