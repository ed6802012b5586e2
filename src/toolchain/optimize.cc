#include "toolchain/optimize.h"

#include <algorithm>
#include <numeric>

#include "base/unique_names.h"
#include "ops/operator.h"
#include "passes/convolution_foldings.h"
#include "passes/layout.h"
#include "passes/rules.h"
#include "passes/standard_form.h"

namespace ingot::toolchain {
namespace {

// The half of the engine's layout rule that emits no node.
Replacement DropRoundTrip(Rewriter& graph, const Node& node) {
  for (auto chain = LayoutChain(graph, node.outputs[0]); !chain.empty(); chain.pop_back()) {
    const ValueId source = chain.back()->inputs[0];
    Sizes order(graph[source].rank());
    std::iota(order.begin(), order.end(), 0);
    if (graph.Alike(source, node.outputs[0]) && ReordersAs(graph, chain, order)) return {source};
  }
  return {};
}

Replacement MakeGemm(Rewriter& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.inputs.size() == 2; ++side) {
    const ValueId y = node.inputs[side];
    const ValueId bias = node.inputs[1 - side];
    const Node* product = graph.Producer(y, "MatMul");
    if (product == nullptr || graph[y].rank() != 2 || graph[product->inputs[0]].rank() != 2 ||
        graph[product->inputs[1]].rank() != 2 || graph.Readers(y) > 1 ||
        !IsRowOf(graph[bias], graph[y])) {
      continue;
    }
    return {graph.Emit("Gemm", {product->inputs[0], product->inputs[1], bias})};
  }
  return {};
}

Rules KnownRules() {
  Rules rules{{"round-trip", LayoutRules()[0].types, DropRoundTrip}, {"gemm", {"Add"}, MakeGemm}};
  for (const auto part : {Simplifications, ActivationFusions, NormFusions, ConvolutionFoldings}) {
    std::ranges::move(part(), std::back_inserter(rules));
  }
  return rules;
}

// The engine knows some operators, such as Gemm and Clip, only by what they expand into. Here they
// stay, so their shapes come from expanding a copy.
void DeduceByExpanding(Threads& threads, Graph& graph, const Node& node) {
  constexpr size_t kMostBytesRead = 1024;
  static const Rules kExpansions = Expansions();
  Graph trial;
  Node copy = node;
  for (ValueId& id : copy.inputs) {
    if (id == kNoValue) continue;
    const Value& input = graph.values[id];
    if (!input.known()) return;
    id = input.is_constant() && input.bytes() <= kMostBytesRead
             ? trial.Constant(input.constant)
             : trial.AddInput("", input.dtype, input.shape);
  }
  trial.outputs.push_back({"", trial.Add(std::move(copy))[0]});
  Rewrite(threads, trial, kExpansions);
  const Value& result = trial.values[trial.outputs[0].value];
  graph.values[node.outputs[0]].Set(result.dtype, result.shape);
}

// Returns the names of the constants that were dropped.
std::vector<std::string> MergeEqualConstants(Graph& graph) {
  std::map<std::tuple<DType, std::vector<int64_t>, std::string_view>, ValueId> seen;
  std::map<ValueId, ValueId> twins;
  std::vector<std::string> names;
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id == kNoValue || !graph.values[id].is_constant()) continue;
      const Tensor& tensor = graph.values[id].constant;
      if (!twins.contains(id)) {
        twins[id] = seen.try_emplace({tensor.dtype(), tensor.shape(), AsText(tensor.bytes())}, id)
                        .first->second;
        if (twins[id] != id) names.push_back(graph.values[id].name);
      }
      id = twins[id];
    }
  }
  return names;
}

void NameNodes(Graph& graph) {
  UniqueNames names;
  for (Node& node : graph.nodes) {
    if (!node.name.empty()) node.name = names.Take(node.name);
  }
  for (Node& node : graph.nodes) {
    if (node.name.empty()) node.name = names.Take(node.type);
  }
}

// A node that a rule emits takes the names of the one that it replaces, so that the two models can
// be compared layer by layer.
class Recorder {
 public:
  Rule Recording(Rule rule, const std::string& pass) {
    rule.apply = [this, pass, apply = rule.apply](Rewriter& graph, const Node& node) {
      Replacement result = apply(graph, node);
      if (result.empty() || result[0] == kNoValue) return result;
      if (!node.name.empty()) touched[pass].push_back(node.name);
      // A subgraph counts its values on its own.
      heirs_.push_back({&graph[result[0]], result[0], node.name, graph[node.outputs[0]].name});
      return result;
    };
    return rule;
  }

  void PassNamesOn(Graph& graph) {
    std::map<ValueId, std::string> node_names;
    for (const Heir& heir : std::exchange(heirs_, {})) {
      if (heir.id >= std::ssize(graph.values) || &graph.values[heir.id] != heir.value) continue;
      if (!graph.values[heir.id].name.empty()) continue;
      graph.values[heir.id].name = heir.tensor;
      node_names[heir.id] = heir.node;
    }
    for (Node& node : graph.nodes) {
      if (node.name.empty()) node.name = node_names[node.outputs[0]];
    }
  }

  Json touched = Json::object();

 private:
  struct Heir {
    const Value* value;
    ValueId id;
    std::string node;
    std::string tensor;
  };
  std::vector<Heir> heirs_;
};

// A node that the engine would have to repair stays as the file has it.
void RewriteInPlace(Threads& threads, Graph& graph, const Rules& rules) {
  Rewriting{.threads = threads, .rules = rules, .keeps_refused = true}.Run(graph);
}

// What every rewrite of `graph` needs.
Rules BasicRules(Threads& threads, Graph& graph, Recorder& recorder) {
  const auto deduce = [&](Rewriter& rewriter, const Node& node) {
    const ValueId result = node.outputs[0];
    const bool is_main =
        result < std::ssize(graph.values) && &rewriter[result] == &graph.values[result];
    const OperatorKind* kind = FindOperator(node.type);
    if (!is_main || rewriter[result].known()) return Replacement();
    if (kind == nullptr || !kind->traits.has_bodies) DeduceByExpanding(threads, graph, node);
    return Replacement();
  };
  const Rules expansions = Expansions();
  return {recorder.Recording(*std::ranges::find(expansions, "constant", &Rule::name), "constants"),
          {"shapes", {}, deduce}};
}

}  // namespace

const std::vector<Pass>& Passes() {
  static const std::vector<Pass> kPasses{
      {"no-ops",
       "Removes a Cast, Slice, Expand, x + 0 or x * 1 that changes nothing",
       1,
       {"copy", "neutral", "decided-where"}},
      {"transposes", "Removes reshapes and transposes that undo each other", 1, {"round-trip"}},
      {"convolutions",
       "Folds BatchNormalization, Mul, Add and Pad into Conv",
       7,
       {"convolution-batch-norm", "convolution-scale", "convolution-bias", "convolution-pad"}},
      {"layer-norm", "Fuses LayerNormalization", 17, {"rms-norm", "layer-norm", "norm-weights"}},
      {"gelu", "Fuses Gelu", 20, {"gelu", "gelu-tanh"}},
      {"gemm", "Fuses a MatMul of matrices and its Add", 7, {"gemm"}},
      {"initializers", "Merges equal initializers", 1, {}}};
  return kPasses;
}

void CleanUp(Threads& threads, Graph& graph) {
  NameNodes(graph);
  Recorder recorder;
  RewriteInPlace(threads, graph, BasicRules(threads, graph, recorder));
  recorder.PassNamesOn(graph);
}

Json RunPasses(Threads& threads, StoredModel& model, const Json& choices) {
  const Rules known = KnownRules();
  Recorder recorder;
  Rules rules = BasicRules(threads, model.graph, recorder);
  for (const Pass& pass : Passes()) {
    const auto choice = Find<bool>(choices, pass.name);
    if (choice == true && model.opset < pass.least_opset) {
      throw UsageError(
          "the pass {} needs opset {}, but the model has {}. --opset raises it on export",
          pass.name, pass.least_opset, model.opset);
    }
    if (choice == false || model.opset < pass.least_opset) continue;
    recorder.touched[pass.name] = Json::array();
    for (const Rule& rule : known) {
      if (std::ranges::count(pass.rules, rule.name) == 0) continue;
      rules.push_back(recorder.Recording(rule, pass.name));
    }
  }
  NameNodes(model.graph);
  RewriteInPlace(threads, model.graph, rules);
  recorder.PassNamesOn(model.graph);
  BringBackToOpset(model.graph, model.opset);
  if (recorder.touched.contains("initializers"))
    recorder.touched["initializers"] = MergeEqualConstants(model.graph);
  model.graph.RemoveUnused();
  return recorder.touched;
}

}  // namespace ingot::toolchain
