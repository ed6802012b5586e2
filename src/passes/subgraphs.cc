#include "passes/subgraphs.h"

#include <algorithm>

#include "base/error.h"
#include "graph/tensors.h"
#include "ops/control_flow.h"

namespace ingot {
namespace {

// Whether the same is known of both, apart from the names of their symbols.
bool Resembles(const Operand& a, const Operand& b) {
  const auto same = [](const Dim& x, const Dim& y) {
    return x.is_concrete() || y.is_concrete() ? x == y : true;
  };
  return a.dtype == b.dtype && a.item_dtype == b.item_dtype && a.item_rank == b.item_rank &&
         std::ranges::equal(a.shape, b.shape, same);
}

// A copy of `body` that takes such inputs. It has symbols of its own, equal where the outer are.
Graph Typed(const Graph& body, std::span<const Operand> inputs) {
  Graph typed = body;
  std::vector<std::pair<Dim, Dim>> symbols;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& value = typed.values[typed.inputs[i].value];
    value = {inputs[i], value.name};
    for (Dim& dim : value.shape) {
      if (dim.is_concrete()) continue;
      const auto known = std::ranges::find(symbols, dim, &std::pair<Dim, Dim>::first);
      dim =
          known != symbols.end() ? known->second : symbols.emplace_back(dim, Dim::Unknown()).second;
    }
  }
  return typed;
}

// A loop's variables are taken to be as they start. Where the body shows otherwise, less is
// assumed.
Graph Fitted(Rewriting& rewriting, const Graph& body, BodyInputs inputs) {
  for (;; --rewriting.wrong_guesses_left) {
    if (rewriting.wrong_guesses_left <= 0) std::ranges::fill(inputs.types, Operand());
    Graph typed = Typed(body, inputs.types);
    rewriting.Run(typed);
    bool holds = true;
    for (size_t i = 0; i < inputs.carried; ++i) {
      Operand& assumed = inputs.types[inputs.first_carried + i];
      const Operand both =
          Common(assumed, typed.values[typed.outputs[inputs.first_result + i].value]);
      holds = holds && Resembles(assumed, both);
      assumed = both;
    }
    if (holds) return typed;
  }
}

// Returns whether there were any.
bool MoveConstantsIn(const Graph& graph, Node& node, Graph& body) {
  const size_t before = body.captures;
  for (size_t from_end = before; from_end > 0; --from_end) {
    const Value& outer = graph.values[node.inputs.end()[-from_end]];
    if (!outer.is_constant()) continue;
    body.values[body.inputs.end()[-from_end].value].SetConstant(outer.constant);
    body.inputs.erase(body.inputs.end() - from_end);
    --body.captures;
  }
  return body.captures != before;
}

}  // namespace

const Graph* DecidedBranch(const Graph& graph, const Node& node) {
  if (node.type != "If") return nullptr;
  const std::optional<double> condition = graph.values[node.Needed(0)].Number();
  if (!condition) return nullptr;
  return node.Get<Subgraph>(*condition != 0 ? "then_branch" : "else_branch", {}).get();
}

void FitSubgraphs(Rewriting& rewriting, const Graph& graph, Node& node) {
  const auto first = std::ranges::find_if(node.attributes, [](const auto& entry) {
    return std::holds_alternative<Subgraph>(entry.second);
  });
  const OperatorKind* kind = first == node.attributes.end() ? nullptr : FindOperator(node.type);
  if (kind == nullptr || !kind->traits.has_bodies) return;

  Node fitted = node;
  const auto captures = fitted.inputs.end() - std::get<Subgraph>(first->second)->captures;
  fitted.inputs.erase(std::remove_if(captures, fitted.inputs.end(),
                                     [&](ValueId id) { return graph.values[id].is_constant(); }),
                      fitted.inputs.end());
  std::vector<const Operand*> operands;
  for (const ValueId id : fitted.inputs)
    operands.push_back(id == kNoValue ? nullptr : &graph.values[id]);

  for (auto& [key, attribute] : fitted.attributes) {
    auto* subgraph = std::get_if<Subgraph>(&attribute);
    if (subgraph == nullptr) continue;
    Graph body = **subgraph;
    const bool has_new_constants = MoveConstantsIn(graph, node, body);
    if (!has_new_constants && rewriting.settled.contains(*subgraph)) continue;
    BodyInputs inputs = InputsOfBody(fitted, body, Inputs(operands));
    try {
      body = Fitted(rewriting, body, inputs);
    } catch (const Error&) {
      if (--rewriting.wrong_guesses_left < 0) throw;
      // A body may be wrong for these inputs just because it never runs on them.
      std::ranges::fill(inputs.types, Operand());
      body = Fitted(rewriting, body, inputs);
    }
    *subgraph = std::make_shared<const Graph>(std::move(body));
    rewriting.settled.insert(*subgraph);
  }
  node = std::move(fitted);
}

}  // namespace ingot
