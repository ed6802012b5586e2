#include "compile/support.h"

#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "ingot/session.h"
#include "onnx/function_bodies.h"
#include "ops/operator.h"
#include "passes/rules.h"

namespace ingot {
namespace {

using Types = std::set<std::string, std::less<>>;

const Types& ExpandedTypes() {
  static const Types kTypes = [] {
    Types types;
    for (const Rule& rule : Expansions()) types.insert(rule.types.begin(), rule.types.end());
    return types;
  }();
  return kTypes;
}

void Collect(const Graph& graph, bool (*is_wanted)(const Node&), Types& types) {
  for (const Node& node : graph.nodes) {
    if (is_wanted(node)) types.insert(node.type);
    for (const auto& [key, attribute] : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute)) Collect(**body, is_wanted, types);
    }
  }
}

void Refuse(const Graph& graph, bool (*is_refused)(const Node&), std::string_view reason) {
  Types types;
  Collect(graph, is_refused, types);
  if (!types.empty()) throw DataError("{}: {}", reason, fmt::join(types, ", "));
}

}  // namespace

Support SupportOf(std::string_view type, int opset) {
  if (FindOperator(type) != nullptr) return Support::kOperator;
  if (ExpandedTypes().contains(type)) return Support::kExpansion;
  return HasFunctionBody(type, opset) ? Support::kFunctionBody : Support::kNone;
}

void RequireSupported(const Graph& graph) {
  Refuse(
      graph, [](const Node& node) { return SupportOf(node.type, node.opset) == Support::kNone; },
      "these operators are not supported");
}

void RequireExpanded(const Graph& graph) {
  Refuse(
      graph, [](const Node& node) { return FindOperator(node.type) == nullptr; },
      "these operators are not supported with such attributes, or on inputs whose types and ranks "
      "are not known before a run");
}

std::string OperatorTable() {
  Types types = ExpandedTypes();
  for (const auto& list : {StandardTypes(), OperatorTypes()})
    types.insert(list.begin(), list.end());
  std::string table = "| Operator | Runs as |\n|---|---|\n";
  for (const std::string& type : types) {
    constexpr std::array kWords{"**not supported**", "its own code", "other operators",
                                "ONNX's function body"};
    if (type.starts_with("ingot.")) continue;
    table += fmt::format("| `{}` | {} |\n", type,
                         kWords[static_cast<size_t>(SupportOf(type, kNewestOpset))]);
  }
  return table;
}

}  // namespace ingot
