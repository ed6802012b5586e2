#include "passes/pattern.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ingot {

Pattern::Pattern(double number)
    : Pattern(Where([number](const Value& value) {
        const std::optional<double> found = value.Number();
        return found && std::abs(*found - number) <= 1e-6 * std::abs(number);
      })) {}

Pattern Pattern::Scalar() {
  return Where([](const Value& value) { return value.Number().has_value(); });
}

std::optional<Match> Match::Of(const Rewriter& graph, const Pattern& pattern, ValueId value) {
  Match match(graph);
  return match.Bind(pattern, value, [] { return true; }) ? std::optional(match) : std::nullopt;
}

ValueId Match::operator[](const Pattern& part) const {
  const auto found = std::ranges::find(bound_, part.parts_.get(), [](auto& b) { return b.first; });
  return found == bound_.end() ? kNoValue : found->second;
}

bool Match::Bind(const Pattern& pattern, ValueId value, absl::FunctionRef<bool()> rest) {
  if (value == kNoValue) return false;
  if (const ValueId earlier = (*this)[pattern]; earlier != kNoValue)
    return earlier == value && rest();
  bound_.emplace_back(pattern.parts_.get(), value);
  if (BindParts(*pattern.parts_, value, rest)) return true;
  bound_.pop_back();
  return false;
}

bool Match::BindAll(std::span<const Pattern> patterns, std::span<const ValueId> values,
                    absl::FunctionRef<bool()> rest) {
  if (patterns.empty()) return rest();
  return !values.empty() && Bind(patterns[0], values[0], [&] {
    return BindAll(patterns.subspan(1), values.subspan(1), rest);
  });
}

bool Match::BindParts(const Pattern::Parts& parts, ValueId value, absl::FunctionRef<bool()> rest) {
  if (!parts.alternatives.empty()) {
    return std::ranges::any_of(parts.alternatives,
                               [&](const Pattern& choice) { return Bind(choice, value, rest); });
  }
  if (parts.type.empty())
    return (!parts.value_test || parts.value_test((*graph_)[value])) && rest();
  const Node* node = graph_->Producer(value, parts.type);
  if (node == nullptr || (parts.node_test && !parts.node_test(*graph_, *node))) return false;
  if (BindAll(parts.inputs, node->inputs, rest)) return true;
  const bool commutes = parts.type == "Add" || parts.type == "Mul" || parts.type == "And";
  return commutes && BindAll(parts.inputs, std::array{node->input(1), node->input(0)}, rest);
}

Rule FormulaRule(std::string name, std::vector<std::string> types, const Pattern& formula,
                 const Pattern& like, std::function<ValueId(Rewriter&, const Match&)> replace) {
  return {std::move(name), std::move(types),
          [=, replace = std::move(replace)](Rewriter& graph, const Node& node) -> Replacement {
            const ValueId result = node.outputs[0];
            if (graph[result].dtype != DType::kFloat32) return {};
            const std::optional<Match> match = Match::Of(graph, formula, result);
            if (!match || !graph.Alike(result, (*match)[like])) return {};
            return {replace(graph, *match)};
          }};
}

}  // namespace ingot
