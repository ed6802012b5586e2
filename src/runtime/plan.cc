#include "runtime/plan.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "runtime/workspace.h"

namespace ingot {
namespace {

// For each value, the one whose buffer it is in: itself, unless it is a view.
std::vector<ValueId> Owners(const Graph& graph) {
  std::vector<ValueId> owner(graph.values.size());
  std::iota(owner.begin(), owner.end(), 0);
  for (const Node& node : graph.nodes) {
    if (FindOperator(node.type)->traits.is_view) owner[node.outputs[0]] = owner[node.Needed(0)];
  }
  return owner;
}

// Rows must lie one sequence after another, which those of a constant's view do not.
bool TakesAllRows(const Graph& graph, std::span<const ValueId> owner, const Node& node,
                  const Traits& traits) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    if (id == kNoValue) continue;
    const bool fits = Traits::Has(traits.row_inputs, i) ? !graph.values[owner[id]].is_constant()
                                                        : graph.values[id].is_constant();
    if (!fits) return false;
  }
  return traits.row_inputs != 0;
}

}  // namespace

Plan::Plan(Graph graph) : graph_(std::move(graph)) {
  for (const Node& node : graph_.nodes) {
    if (FindOperator(node.type) == nullptr) throw DataError("{} has no operator", node.Label());
  }
  const std::vector<ValueId> owner = Owners(graph_);
  for (const Node& node : graph_.nodes) {
    const OperatorKind& kind = *FindOperator(node.type);
    steps_.push_back({At(node.Label(), [&] { return kind.bind(node); }), kind.traits,
                      TakesAllRows(graph_, owner, node, kind.traits)});
    steps_.back().op->PlanBodies([](const Graph& body) -> Body {
      return
          [plan = std::make_shared<Plan>(body)](Threads& threads, std::span<const Tensor> inputs) {
            return plan->Run(threads, inputs);
          };
    });
  }
  FindLifetimes();
}

Plan::~Plan() = default;

bool Plan::wants_many_rows() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return step.traits.wants_many_rows; });
}

// A view keeps alive the value that it views.
void Plan::FindLifetimes() {
  constexpr size_t kNever = SIZE_MAX;
  const std::vector<ValueId> owner = Owners(graph_);
  std::vector<size_t> last_use(graph_.values.size(), kNever);
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Node& node = graph_.nodes[index];
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id != kNoValue) last_use[owner[id]] = index;
      }
    }
  }
  for (const Graph::Port& output : graph_.outputs) last_use[owner[output.value]] = kNever;
  for (ValueId id = 0; id < std::ssize(last_use); ++id) {
    if (last_use[id] != kNever && !graph_.values[id].is_constant())
      steps_[last_use[id]].dying.push_back(id);
  }
}

}  // namespace ingot
