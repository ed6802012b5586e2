// Finds softmax(scale * Q K' + bias) V, wherever an exporter put the scale and the masks.

#include <cmath>

#include "ops/attention.h"
#include "passes/band.h"
#include "passes/layout.h"
#include "passes/pattern.h"
#include "passes/rules.h"

namespace ingot {
namespace {

// value = x * factor.
struct Scaled {
  ValueId x;
  double factor = 1;
};

Scaled PeelScale(const Rewriter& graph, ValueId value, int depth_left = 8) {
  static const Pattern kX;
  static const Pattern kFactor = Pattern::Scalar();
  static const Pattern kDivisor = Pattern::Scalar();
  static const Pattern kFormula = kX * kFactor | kX / kDivisor;
  const auto m = Match::Of(graph, kFormula, value);
  if (!m || !graph.Alike(value, (*m)[kX]) || depth_left == 0) return {value};
  const Scaled inner = PeelScale(graph, (*m)[kX], depth_left - 1);
  if ((*m)[kFactor] != kNoValue)
    return {inner.x, inner.factor * graph[(*m)[kFactor]].Number().value()};
  return {inner.x, inner.factor / graph[(*m)[kDivisor]].Number().value()};
}

// Something done to the scores: a bias added, or a Where that replaces some by a number so low that
// adding it would do the same.
struct Term {
  const Node* node;
  size_t scores_input;
  double factor = 1;
};

struct Scores {
  ValueId queries;
  ValueId keys;  // Transposed.
  double scale;
  std::vector<Term> terms;  // In the order that they apply.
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
    const bool hides = node->type == "Where" && graph[node->inputs[2 - side]].bounds.high < -1e30;
    if (!hides && (node->type != "Add" || node->inputs.size() != 2)) continue;
    const size_t input = hides ? side + 1 : side;
    scores = ReadScores(graph, node->inputs[input], depth_left - 1);
    if (scores) scores->terms.push_back({node, input});
  }
  if (!scores) return std::nullopt;
  scores->scale *= factor;
  for (Term& term : scores->terms) {
    if (term.node->type == "Where" && factor != 1) return std::nullopt;
    term.factor *= factor;
  }
  return scores;
}

// What the terms make of scores that are all zero.
ValueId EmitBias(Rewriter& graph, const Scores& scores) {
  ValueId total = kNoValue;
  for (const auto& [node, scores_input, factor] : scores.terms) {
    std::vector<ValueId> inputs = node->inputs;
    inputs[scores_input] = total == kNoValue ? graph.Float(0) : total;
    if (node->type == "Add") {
      ValueId& bias = inputs[1 - scores_input];
      bias = graph.Emit("Mul", {bias, graph.Float(static_cast<float>(factor))});
    }
    total = graph.Emit(node->type, inputs);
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

// Whether a Slice or a Concat works on the last of four axes alone.
bool ChangesOnlyLastAxis(const Rewriter& graph, const Node& node) {
  const Shape& before = graph[node.inputs[0]].shape;
  const Shape& after = graph[node.outputs[0]].shape;
  return before.size() == 4 && after.size() == 4 && before[3] != after[3] &&
         std::equal(before.begin(), before.end() - 1, after.begin());
}

// A sink is one more column of scores, the same for all queries of a head, dropped after the
// softmax.
Pattern WithSinks(const Pattern& scores, const Pattern& sinks) {
  const Pattern column =
      Pattern::Op("Expand", {sinks}, [](const Rewriter& graph, const Node& node) {
        const Shape& shape = graph[node.outputs[0]].shape;
        return shape.size() == 4 && shape[3] == 1 &&
               graph[node.inputs[0]].shape == Shape{1, shape[1], 1, 1};
      });
  const Pattern joined =
      Pattern::Op("Concat", {scores, column}, [](const Rewriter& graph, const Node& node) {
        return node.inputs.size() == 2 && ChangesOnlyLastAxis(graph, node);
      });
  const Pattern largest = Pattern::Op("ReduceMax", {joined}, WorksOnLastAxis);
  return Pattern::Op("Slice",
                     {Pattern::Op("Softmax", {joined | (joined - largest)}, WorksOnLastAxis)},
                     [](const Rewriter& graph, const Node& node) {
                       const auto cut = CutOf(graph, node);
                       return cut && cut->axis == 3 && cut->first == 0 &&
                              graph[node.outputs[0]].shape[3] + 1 == graph[node.inputs[0]].shape[3];
                     });
}

Replacement FuseAttention(Rewriter& graph, const Node& node) {
  static const Pattern kScores;
  static const Pattern kSinks;
  static const Pattern kSoftmax = Pattern::Op("Softmax", {kScores}, WorksOnLastAxis);
  static const Pattern kGuarded = Pattern::Op(
      "Where", {Pattern::Op("IsNaN", {kSoftmax}),
                Pattern::Where([](const Value& v) { return v.bounds.IsFilledWith(0); }), kSoftmax});
  static const Pattern kWeights = kGuarded | kSoftmax | WithSinks(kScores, kSinks);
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
  const ValueId joined = graph.Emit(
      "ingot.Attention",
      {JoinedHeads(graph, scores->queries), JoinedHeads(graph, scores->keys, {0, 3, 1, 2}),
       JoinedHeads(graph, node.inputs[1]), EmitBias(graph, *scores), (*m)[kSinks]},
      settings.ToAttributes());
  return {SplitHeads(graph, joined, settings.heads, settings.value_size)};
}

// Exports stretch a mask of keys over all queries, by an And with a column that is all true.
// Attention broadcasts by itself, and is faster on the one row.
Replacement UnstretchMask(Rewriter& graph, const Node& node) {
  static const Pattern kMask;
  static const Pattern kSeen = Pattern::Scalar();
  static const Pattern kHidden = Pattern::Scalar();
  static const Pattern kTrue =
      Pattern::Where([](const Value& v) { return v.bounds.IsFilledWith(1); });
  static const Pattern kBias =
      Pattern::Op("Where", {Pattern::Op("And", {kTrue, kMask}), kSeen, kHidden});
  const auto m = graph[node.outputs[0]].known() && node.input(3) != kNoValue
                     ? Match::Of(graph, kBias, node.input(3))
                     : std::nullopt;
  if (!m) return {};
  std::vector<ValueId> inputs = node.inputs;
  inputs[3] = graph.Emit("Where", {(*m)[kMask], (*m)[kSeen], (*m)[kHidden]});
  return {graph.Emit(node.type, inputs, node.attributes)};
}

// A bias that only hides the keys outside a band becomes that band. Every query then sees its own
// key, so none is blind.
Replacement BiasToBand(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return {};
  AttentionSettings settings = AttentionSettings::From(node);
  const Dim length = graph[node.inputs[0]].shape[1];
  const bool is_square = length == graph[node.inputs[1]].shape[1];
  const ValueId bias = node.input(3);
  if (bias == kNoValue && !(settings.zero_if_blind && is_square)) return {};
  if (bias != kNoValue && !graph[bias].bounds.IsFilledWith(0)) {
    const auto band = is_square ? ProveBand(graph, bias, length) : std::nullopt;
    if (!band) return {};
    settings.band = {std::min(settings.band.before, band->before),
                     std::min(settings.band.after, band->after)};
  }
  settings.zero_if_blind = settings.zero_if_blind && !is_square;
  std::vector<ValueId> inputs = node.inputs;
  if (bias != kNoValue) inputs[3] = kNoValue;
  return {graph.Emit(node.type, inputs, settings.ToAttributes())};
}

// A band that is combined with a padding mask becomes that band and a bias for each key. Padding
// may hide a query's whole band, and keys outside it then count again, unless they are at minus
// infinity or a sink takes all the weight.
Replacement BiasToMaskedBand(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known() || node.input(3) == kNoValue) return {};
  const Dim length = graph[node.inputs[0]].shape[1];
  if (length != graph[node.inputs[1]].shape[1]) return {};
  const bool has_sinks =
      node.input(4) != kNoValue && graph[node.input(4)].bounds.low > kHidingBias / 2;
  const auto split = SplitBand(graph, node.input(3), length, has_sinks ? kHidingBias : -HUGE_VAL);
  if (!split) return {};
  AttentionSettings settings = AttentionSettings::From(node);
  settings.band = {std::min(settings.band.before, split->band.before),
                   std::min(settings.band.after, split->band.after)};
  std::vector<ValueId> inputs = node.inputs;
  inputs[3] = split->key_bias;
  return {graph.Emit(node.type, inputs, settings.ToAttributes())};
}

// If `joined` holds each of `heads` heads several times in a row: them once, as an export has them
// before it repeats them, in the shape [batch, heads, 1, length, size].
ValueId BeforeRepeating(const Rewriter& graph, ValueId joined, int64_t size) {
  const std::vector<const Node*> chain = LayoutChain(graph, joined);
  const Node* expand = chain.empty() ? nullptr : graph.Producer(chain.back()->inputs[0], "Expand");
  if (expand == nullptr) return kNoValue;
  const Shape& once = graph[expand->inputs[0]].shape;
  Shape repeated = graph[expand->outputs[0]].shape;
  if (repeated.size() != 5 || !ReordersAs(graph, chain, {0, 3, 1, 2, 4})) return kNoValue;
  repeated[2] = 1;
  const Shape& result = graph[joined].shape;
  const bool fits = once == repeated && once[1].is_concrete() && once[0] == result[0] &&
                    once[3] == result[1] && once[4] == size;
  return fits ? expand->inputs[0] : kNoValue;
}

Replacement ShareKeyHeads(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return {};
  AttentionSettings settings = AttentionSettings::From(node);
  const ValueId keys = BeforeRepeating(graph, node.inputs[1], settings.key_size);
  const ValueId values = BeforeRepeating(graph, node.inputs[2], settings.value_size);
  if (keys == kNoValue || values == kNoValue || graph[keys].shape[1] != graph[values].shape[1])
    return {};
  settings.key_heads = graph[keys].shape[1].value();
  std::vector<ValueId> inputs = node.inputs;
  inputs[1] = JoinedHeads(graph, graph.Emit("Squeeze", {keys, graph.Ints({2})}));
  inputs[2] = JoinedHeads(graph, graph.Emit("Squeeze", {values, graph.Ints({2})}));
  return {graph.Emit(node.type, inputs, settings.ToAttributes())};
}

Rule FuseRotary() {
  const Pattern x;
  const Pattern cosines;
  const Pattern sines;
  const auto half = [&](int64_t which) {
    return Pattern::Op("Slice", {x}, [which](const Rewriter& graph, const Node& node) {
      const auto cut = CutOf(graph, node);
      return cut && cut->axis == 3 && cut->size * 2 == graph[node.inputs[0]].shape[3] &&
             cut->size * which == cut->first;
    });
  };
  const Pattern turned =
      Pattern::Op("Concat", {Pattern::Op("Neg", {half(1)}), half(0)}, ChangesOnlyLastAxis);
  return FormulaRule(
      "rotary", {"Add"}, x * cosines + turned * sines, x, [=](Rewriter& graph, const Match& m) {
        const Shape& shape = graph[m[x]].shape;
        const Shape& angles = graph[m[cosines]].shape;
        const bool fits = graph.Alike(m[cosines], m[sines]) && graph.Alike(m[turned], m[x]) &&
                          angles.size() == 4 && angles[1] == 1 && angles[2] == shape[2] &&
                          angles[3] == shape[3];
        if (!fits || !shape[1].is_concrete() || !shape[3].is_concrete()) return kNoValue;
        const auto table = [&](const Pattern& part) {
          return graph.Emit("Squeeze", {m[part], graph.Ints({1})});
        };
        const ValueId joined =
            graph.Emit("ingot.Rotary", {JoinedHeads(graph, m[x]), table(cosines), table(sines)});
        return SplitHeads(graph, joined, shape[1].value(), shape[3].value());
      });
}

}  // namespace

Rules AttentionFusions() {
  return {{"attention", {"MatMul"}, FuseAttention},
          {"band", {"ingot.Attention"}, BiasToBand},
          {"masked-band", {"ingot.Attention"}, BiasToMaskedBand},
          {"unstretched-mask", {"ingot.Attention"}, UnstretchMask},
          {"shared-key-heads", {"ingot.Attention"}, ShareKeyHeads},
          FuseRotary()};
}

}  // namespace ingot
