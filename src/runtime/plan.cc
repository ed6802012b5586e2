#include "runtime/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "runtime/workspace.h"

namespace ingot {
namespace {

void RefuseUnsupported(const Graph& graph) {
  std::set<std::string> unsupported;
  for (const Node& node : graph.nodes) {
    if (FindOperator(node.type) == nullptr) unsupported.insert(node.type);
  }
  if (!unsupported.empty()) {
    throw DataError("these operators are not supported: {}", fmt::join(unsupported, ", "));
  }
}

bool TakesAllRows(const Graph& graph, const Node& node, const Traits& traits) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    if (graph.values[node.inputs[i]].is_constant() == Traits::Has(traits.row_inputs, i))
      return false;
  }
  return traits.row_inputs != 0;
}

}  // namespace

Plan::Plan(Graph graph) : graph_(std::move(graph)) {
  RefuseUnsupported(graph_);
  for (const Node& node : graph_.nodes) {
    const OperatorKind& kind = *FindOperator(node.type);
    steps_.push_back({At(node.Label(), [&] { return kind.bind(node); }), kind.traits,
                      TakesAllRows(graph_, node, kind.traits)});
  }
  AssignBuffers();
}

Plan::~Plan() = default;

bool Plan::wants_many_rows() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return step.traits.wants_many_rows; });
}

// A buffer is free once its last reader has run. The one freed last is taken first, since it is
// the likeliest to be in cache.
void Plan::AssignBuffers() {
  std::vector<int> readers(graph_.values.size());
  for (const Node& node : graph_.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++readers[id];
    }
  }
  for (const Graph::Port& output : graph_.outputs) ++readers[output.value];

  buffer_of_.assign(graph_.values.size(), -1);
  std::vector<int> pending;  // For each buffer, the reads still to come.
  std::vector<int> free;
  const auto take = [&](ValueId id) {
    if (free.empty()) {
      free.push_back(static_cast<int>(pending.size()));
      pending.push_back(0);
    }
    buffer_of_[id] = free.back();
    free.pop_back();
  };
  const auto add_reads = [&](ValueId id, int reads) {
    if (id == kNoValue || buffer_of_[id] < 0) return;
    if ((pending[buffer_of_[id]] += reads) == 0) free.push_back(buffer_of_[id]);
  };

  for (const Graph::Port& input : graph_.inputs) take(input.value);
  for (const Graph::Port& input : graph_.inputs) add_reads(input.value, readers[input.value]);
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Node& node = graph_.nodes[index];
    for (const ValueId id : node.outputs) {
      if (id == kNoValue) continue;
      if (!steps_[index].traits.is_view) {
        take(id);
      } else if (node.input(0) != kNoValue) {
        buffer_of_[id] = buffer_of_[node.input(0)];
      }
    }
    for (const ValueId id : node.outputs) add_reads(id, id == kNoValue ? 0 : readers[id]);
    for (const ValueId id : node.inputs) add_reads(id, -1);
  }
  buffers_ = pending.size();
}

}  // namespace ingot
