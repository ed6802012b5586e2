// Keys and values that a cache holds head by head are read where they lie.

#include "ops/attention.h"
#include "passes/layout.h"
#include "passes/rules.h"

namespace ingot {
namespace {

Replacement ReadHeadByHead(Rewriter& graph, const Node& node) {
  if (!graph[node.outputs[0]].known()) return {};
  const AttentionSettings settings = AttentionSettings::From(node);
  for (size_t i = 1; i < 3; ++i) {
    const Shape& joined = graph[node.inputs[i]].shape;
    const Shape split{joined[0], settings.key_heads, joined[1],
                      i == 1 ? settings.key_size : settings.value_size};
    if (joined.size() != 3 || settings.first_columns[i] != 0 || joined[2] != split[1] * split[3])
      continue;
    for (auto chain = LayoutChain(graph, node.inputs[i]); !chain.empty(); chain.pop_back()) {
      const ValueId source = chain.back()->inputs[0];
      if (graph[source].shape != split || !ReordersAs(graph, chain, {0, 2, 1, 3})) continue;
      std::vector<ValueId> inputs = node.inputs;
      inputs[i] = source;
      return {graph.Emit(node.type, inputs, node.attributes)};
    }
  }
  return {};
}

}  // namespace

Rules CacheRules() { return {{"cached-heads", {"ingot.Attention"}, ReadHeadByHead}}; }

}  // namespace ingot
