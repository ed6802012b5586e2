#pragma once

// Patterns that read as formulas, for rules that match mathematics and not one exporter's spelling.

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "passes/rewriter.h"

namespace ingot {

// Copies are the same pattern: one that appears twice must match the same value both times.
class Pattern {
 public:
  using ValueTest = std::function<bool(const Value&)>;
  using NodeTest = std::function<bool(const Rewriter&, const Node&)>;

  // Any value.
  Pattern() : Pattern(Parts{}) {}
  // A scalar constant that equals `number` to the precision that exporters write it with.
  Pattern(double number);  // NOLINT(google-explicit-constructor)

  static Pattern Where(ValueTest test) { return Pattern(Parts{.value_test = std::move(test)}); }
  // Any scalar constant.
  static Pattern Scalar();
  // The output of a node. Further inputs are ignored; those of Add, Mul and And match in any order.
  static Pattern Op(std::string type, std::vector<Pattern> inputs, NodeTest test = {}) {
    return Pattern(Parts{std::move(type), std::move(inputs), std::move(test)});
  }

  friend Pattern operator|(const Pattern& a, const Pattern& b) {
    return Pattern(Parts{.alternatives = {a, b}});
  }
  friend Pattern operator+(const Pattern& a, const Pattern& b) { return Op("Add", {a, b}); }
  friend Pattern operator-(const Pattern& a, const Pattern& b) { return Op("Sub", {a, b}); }
  friend Pattern operator*(const Pattern& a, const Pattern& b) { return Op("Mul", {a, b}); }
  friend Pattern operator/(const Pattern& a, const Pattern& b) { return Op("Div", {a, b}); }

 private:
  friend class Match;

  struct Parts {
    std::string type;
    std::vector<Pattern> inputs;
    NodeTest node_test;
    ValueTest value_test;
    std::vector<Pattern> alternatives;
  };

  explicit Pattern(Parts parts) : parts_(std::make_shared<const Parts>(std::move(parts))) {}

  std::shared_ptr<const Parts> parts_;
};

// The values that the parts of a pattern stand for.
class Match {
 public:
  static std::optional<Match> Of(const Rewriter& graph, const Pattern& pattern, ValueId value);

  // kNoValue for a part of an alternative that was not taken.
  ValueId operator[](const Pattern& part) const;

 private:
  explicit Match(const Rewriter& graph) : graph_(&graph) {}

  // Each tries all ways to match, until `rest` accepts one.
  bool Bind(const Pattern& pattern, ValueId value, absl::FunctionRef<bool()> rest);
  bool BindAll(std::span<const Pattern> patterns, std::span<const ValueId> values,
               absl::FunctionRef<bool()> rest);
  bool BindParts(const Pattern::Parts& parts, ValueId value, absl::FunctionRef<bool()> rest);

  const Rewriter* graph_;
  std::vector<std::pair<const Pattern::Parts*, ValueId>> bound_;
};

// A rule that replaces `formula`, which ends in one of `types`, where it is float32 and has the
// shape of `like`: a constant of higher rank could have broadcast it.
Rule FormulaRule(std::string name, std::vector<std::string> types, const Pattern& formula,
                 const Pattern& like, std::function<ValueId(Rewriter&, const Match&)> replace);

}  // namespace ingot
