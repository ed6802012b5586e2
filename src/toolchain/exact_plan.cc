#include "toolchain/exact_plan.h"

#include "compile/compile.h"

namespace ingot::toolchain {

Graph Seeded(Graph graph) {
  EditSubgraphs(graph, [](Graph& body) { body = Seeded(std::move(body)); });
  for (Node& node : graph.nodes) {
    if (node.type.starts_with("Random") || node.type == "Bernoulli" || node.type == "Multinomial")
      node.attributes.try_emplace("seed", 1.0f);
  }
  return graph;
}

std::unique_ptr<Plan> ExactPlan(Threads& threads, Graph graph) {
  return std::make_unique<Plan>(Compile(threads, Seeded(std::move(graph)), Compute::kFp32).graph);
}

}  // namespace ingot::toolchain
