#include "compile/compile.h"

#include <algorithm>
#include <cmath>

#include "compile/experts.h"
#include "compile/leaps.h"
#include "compile/products.h"
#include "compile/support.h"
#include "passes/prune_rows.h"
#include "passes/reach.h"
#include "passes/rules.h"
#include "runtime/plan.h"

namespace ingot {
namespace {

std::vector<Tensor> RunSamples(Threads& threads, const Graph& graph, const Check& check,
                               std::function<void(const StepEvent&)> observe = {}) {
  std::vector<Tensor> results;
  Plan(graph).Run(
      threads,
      {check.samples.size(),
       [&](size_t sample, size_t input) { return Operand::Of(check.samples[sample][input]); },
       [&](size_t, size_t, const Operand& output) { results.push_back(output.Copy()); },
       std::move(observe)});
  return results;
}

struct ExactRun {
  std::vector<Tensor> results;
  size_t last_leap = 0;  // A node.
};

// Runs the samples in fp32, and shows each product its input.
ExactRun RunExactly(Threads& threads, Graph graph, const Check& check,
                    std::vector<Product>& products) {
  // A convolution runs once for each sample, and would pack its filters each time.
  for (Product& product : products) {
    if (!product.is_linear()) product.Pack(threads, graph, Compute::kFp32);
  }
  auto next = products.begin();
  Leaps leaps(graph, check.samples);
  std::vector<Tensor> results = RunSamples(threads, graph, check, [&](const StepEvent& event) {
    leaps.Observe(event);
    if (next == products.end() || next->index() != event.index) return;
    (next++)->Observe(event.inputs[0], {event.inputs[0].as<float>(), event.first_input_count});
  });
  return {std::move(results), leaps.last()};
}

double WorstError(const Check& check, std::span<const Tensor> exact,
                  std::span<const Tensor> results) {
  double worst = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    const double error = check.error(exact[i], results[i]);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

void SetAttention(Graph& graph, Compute compute) {
  for (Node& node : graph.nodes) {
    if (node.type == "ingot.Attention") node.attributes["compute"] = std::string(Name(compute));
  }
}

// Moves products up until the check passes or all are fp32. It empties int8 before it takes from
// int16: the least exact first, and twice as many each round.
void KeepPromise(Threads& threads, const Check& check, std::span<const Tensor> exact,
                 std::vector<Product>& products, Graph& graph) {
  const auto passes = [&] {
    graph.RemoveUnused();
    return WorstError(check, exact, RunSamples(threads, graph, check)) <= check.limit;
  };
  const auto passes_by_moving = [&](Compute from, Compute to) {
    std::vector<std::pair<double, Product*>> ranking;
    for (Product& product : products) {
      if (product.compute() == from)
        ranking.emplace_back(product.OwnError(threads, graph), &product);
    }
    std::ranges::stable_sort(ranking, std::greater(),
                             [](const auto& entry) { return entry.first; });
    for (size_t moved = 0; moved < ranking.size();) {
      for (const size_t end = std::min(2 * moved + 1, ranking.size()); moved < end; ++moved) {
        ranking[moved].second->Pack(threads, graph, to);
      }
      if (passes()) return true;
    }
    return false;
  };
  if (passes() || passes_by_moving(Compute::kInt8, Compute::kInt16)) return;
  SetAttention(graph, Compute::kFp32);
  if (!passes()) passes_by_moving(Compute::kInt16, Compute::kFp32);
}

}  // namespace

Graph Expanded(Threads& threads, Graph graph, RuleCounts* counts) {
  graph.RemoveUnused();
  RequireSupported(graph);
  RuleCounts rewrites = Rewrite(threads, graph, Expansions());
  if (counts != nullptr) *counts = std::move(rewrites);
  RequireExpanded(graph);
  PackExperts(threads, graph, Compute::kFp32);
  return graph;
}

RuleCounts Optimize(Threads& threads, Graph& graph) {
  graph.RemoveUnused();
  RequireSupported(graph);
  Rules rules = AllRules();
  RuleCounts counts = Rewrite(threads, graph, rules);
  RequireExpanded(graph);
  for (const auto part : {ChannelsLastRules, ConvolutionFusions, LinearScalings})
    std::ranges::move(part(), std::back_inserter(rules));
  counts = Rewrite(threads, graph, rules, std::move(counts));
  PruneRows(graph);
  return Rewrite(threads, graph, rules, std::move(counts));
}

Compiled Compile(Threads& threads, Graph graph, Compute compute, const Check* check) {
  RuleCounts rewrites = Optimize(threads, graph);
  const std::optional<size_t> reach = Reach(graph);
  for (const auto last : {CacheRules, IntegerFusions, ElementwiseFusions})
    rewrites = Rewrite(threads, graph, last(), std::move(rewrites));
  EditSubgraphs(graph,
                [&](Graph& body) { body = Compile(threads, std::move(body), compute).graph; });
  const std::vector<ValueId> routers = PackExperts(threads, graph, compute);
  std::vector<Product> products = Product::AllOf(graph);
  const bool checked = check != nullptr && compute != Compute::kFp32;
  const ExactRun exact = checked ? RunExactly(threads, graph, *check, products) : ExactRun();

  Compiled compiled{std::move(graph), products.size()};
  compiled.reach = reach;
  compiled.rewrites = std::move(rewrites);
  SetAttention(compiled.graph, std::min(compute, Compute::kInt16));  // It has no int8 form.
  // Routing is discontinuous: a router stays exact, and no check on samples can promise anything.
  const auto routes = [&](const Product& product) {
    return std::ranges::count(routers, compiled.graph.nodes[product.index()].outputs[0]) > 0;
  };
  const Compute higher = compute == Compute::kInt8 ? Compute::kInt16 : Compute::kFp32;
  for (Product& product : products) {
    const bool precedes_leap = routers.empty() && product.index() < exact.last_leap;
    product.Pack(threads, compiled.graph,
                 routes(product) ? Compute::kFp32
                 : precedes_leap ? higher
                                 : compute);
  }
  if (checked && routers.empty())
    KeepPromise(threads, *check, exact.results, products, compiled.graph);
  compiled.graph.RemoveUnused();
  compiled.promoted = std::ranges::count_if(products, [&](const Product& product) {
    return product.compute() != compute && !routes(product);
  });
  return compiled;
}

}  // namespace ingot
