#pragma once

#include "passes/rewriter.h"
#include "passes/shorthands.h"

namespace ingot {

// Operators that are defined by other operators. A graph needs these rules to run at all.
Rules Expansions();

// The expansions, and every rule that makes a graph faster.
Rules AllRules();

// These lower convolutions to ingot's own layout, so they follow a rewrite by AllRules(), which
// folds what it can into the standard nodes.
Rules ChannelsLastRules();
Rules ConvolutionFusions();

// The parts of AllRules(), one per file.
Rules HalfRules();
Rules Formulas();
Rules QuantisedExpansions();
Rules OnnxRuntimeExpansions();
Rules OnnxRuntimeAttention();
Rules QuantisedPatterns();
Rules Simplifications();
Rules LayoutRules();
Rules ActivationFusions();
Rules NormFusions();
Rules LinearFusions();
// Applied late, once the rules for attention have taken the scales that are theirs.
Rules LinearScalings();
Rules AttentionFusions();
Rules StackedHeadRules();
Rules ExpertFusions();

// These come last, since what they make is closed to all other rules.
Rules CacheRules();
Rules IntegerFusions();
Rules ElementwiseFusions();

// JoinHeads(), with the width that the graph knows.
ValueId JoinedHeads(Rewriter& graph, ValueId x, const std::vector<int64_t>& order = {0, 2, 1, 3});

// Whether a node that reduces or normalises works on the last axis alone.
bool WorksOnLastAxis(const Rewriter& graph, const Node& node);
// A Slice, or a Gather of one index, that keeps `size` neighbours on a single axis.
struct Cut {
  size_t axis;
  int64_t first;
  Dim size;
};
std::optional<Cut> CutOf(const Rewriter& graph, const Node& node);
// Whether a value is a constant with one float32 for each column of `matrix`.
bool IsRowOf(const Value& row, const Value& matrix);

}  // namespace ingot
