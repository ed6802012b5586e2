#include "passes/standard_form.h"

#include <map>

#include "graph/tensors.h"
#include "passes/definitions.h"
#include "passes/rewriter.h"

namespace ingot {
namespace {

// Copies nodes to the end of a graph, or their definitions in their place.
class Standardiser final : public Definer {
 public:
  enum class Names { kByModule, kKept };

  Standardiser(Graph& graph, int opset, Names names)
      : graph_(graph), opset_(opset), names_(names) {}

  void Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      for (ValueId& id : node.inputs) id = Resolve(id);
      const bool is_foreign = node.type.find('.') != std::string::npos;
      if (names_ == Names::kKept && (node.opset == opset_ || is_foreign)) {
        graph_.nodes.push_back(std::move(node));
        continue;
      }
      // A node without a module of its own follows the last one that had.
      if (!node.name.empty()) module_ = node.name + "/";
      const ValueId result = At(node.Label(), [&] { return Place(node); });
      if (result == node.outputs[0]) continue;
      replacements_[node.outputs[0]] = result;
      Value& value = graph_.values[result];
      const Value& before = graph_.values[node.outputs[0]];
      if (!value.known()) value.Set(before.dtype, before.shape);
    }
    for (Graph::Port& output : graph_.outputs) output.value = Resolve(output.value);
  }

  const Value& operator[](ValueId id) const override { return graph_.values[id]; }
  int opset() const override { return opset_; }
  ValueId Constant(Tensor tensor) override { return graph_.Constant(std::move(tensor)); }

  std::vector<ValueId> Add(Node node) override {
    for (ValueId& id : node.outputs) id = graph_.NewValue();
    std::vector<ValueId> outputs = node.outputs;
    outputs[0] = Place(std::move(node));
    return outputs;
  }

 private:
  ValueId Resolve(ValueId id) const {
    const auto found = replacements_.find(id);
    return found == replacements_.end() ? id : found->second;
  }

  ValueId Place(Node node) {
    if (node.type == "Cast" &&
        node.Int("to") == static_cast<int64_t>((*this)[node.inputs[0]].dtype)) {
      return node.inputs[0];
    }
    if (const ValueId defined = Define(*this, node); defined != kNoValue) return defined;
    if (names_ == Names::kByModule || node.name.empty()) node.name = module_ + node.type;
    node.opset = opset_;
    return graph_.nodes.emplace_back(std::move(node)).outputs[0];
  }

  Graph& graph_;
  int opset_;
  Names names_;
  std::string module_;
  std::map<ValueId, ValueId> replacements_;
};

}  // namespace

void BringBackToOpset(Graph& graph, int opset) {
  EditSubgraphs(graph, [&](Graph& body) { BringBackToOpset(body, opset); });
  Standardiser(graph, opset, Standardiser::Names::kKept).Run();
}

void ToStandardForm(Threads& threads, Graph& graph, int opset) {
  if (opset < kOldestWrittenOpset || opset > kNewestOpset) {
    throw UsageError("a checkpoint cannot be written at opset {}, only at {} to {}", opset,
                     kOldestWrittenOpset, kNewestOpset);
  }
  for (Value& value : graph.values) {
    if (value.is_constant() && IsFloating(value.dtype)) {
      value.SetConstant(Converted(value.constant, DType::kFloat32));
    }
  }
  // Without rules, a rewrite only finds shapes, folds constants and merges equal nodes.
  Rewrite(threads, graph, {});
  Standardiser(graph, opset, Standardiser::Names::kByModule).Run();
  std::vector<Operand> results;
  for (const Graph::Port& output : graph.outputs) results.push_back(graph.values[output.value]);
  Rewrite(threads, graph, {});
  // A fused operator's shape rule can know more than those of its parts.
  for (size_t i = 0; i < results.size(); ++i) {
    graph.values[graph.outputs[i].value].Set(results[i].dtype, results[i].shape);
  }
}

}  // namespace ingot
