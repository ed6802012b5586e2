#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include "graph/graph.h"

namespace ingot {
namespace {

std::string Describe(const Graph& graph, ValueId id) {
  if (id == kNoValue) return "-";
  const Value& value = graph.values[id];
  if (!value.is_constant()) return fmt::format("%{}", id);
  if (const auto number = value.Number(); number && value.rank() == 0) {
    return fmt::format("{:g}", *number);
  }
  if (value.rank() == 1 && value.count() <= 8) {
    if (const auto ints = value.Ints()) return fmt::format("[{}]", fmt::join(*ints, ","));
  }
  return format_as(value);
}

std::string Describe(const Attribute& attribute) {
  return std::visit(
      []<class T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, Tensor>) {
          return format_as(Operand::Of(value));
        } else if constexpr (std::is_same_v<T, Subgraph>) {
          const std::string lines = absl::StrReplaceAll("\n" + format_as(*value), {{"\n", "\n  "}});
          return fmt::format("{{{}}}", lines);
        } else {
          return fmt::format("{}", value);
        }
      },
      attribute);
}

}  // namespace

std::string format_as(const Graph& graph) {
  std::string text;
  for (const auto& [name, id] : graph.inputs) {
    text += fmt::format("%{}: {} = input {}\n", id, format_as(graph.values[id]), name);
  }
  for (const Node& node : graph.nodes) {
    std::vector<std::string> results;
    for (const ValueId id : node.outputs) {
      if (id != kNoValue)
        results.push_back(fmt::format("%{}: {}", id, format_as(graph.values[id])));
    }
    std::vector<std::string> arguments;
    for (const ValueId id : node.inputs) arguments.push_back(Describe(graph, id));
    for (const auto& [key, attribute] : node.attributes) {
      arguments.push_back(fmt::format("{}={}", key, Describe(attribute)));
    }
    text += fmt::format("{} = {}({})\n", fmt::join(results, ", "), node.type,
                        fmt::join(arguments, ", "));
  }
  for (const auto& [name, id] : graph.outputs) {
    text += fmt::format("output {} = {}\n", name, Describe(graph, id));
  }
  return text;
}

}  // namespace ingot
