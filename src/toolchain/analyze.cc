#include "toolchain/analyze.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compile/compile.h"
#include "compile/support.h"
#include "graph/tensors.h"
#include "onnx/function_bodies.h"
#include "ops/operator.h"
#include "passes/facts.h"
#include "passes/rules.h"
#include "toolchain/optimize.h"

namespace ingot::toolchain {
namespace {

struct Grade {
  const char* name;
  std::string reason = {};
  const char* remedy = "";
};

Grade GradeOf(const Node& node) {
  const Support support = SupportOf(node.type, node.opset);
  if (support == Support::kFunctionBody) {
    return {"partial", "it runs as ONNX's function body, step by step",
            "none is needed unless perf shows it"};
  }
  if (support != Support::kNone) return {"supported"};
  if (std::ranges::count(StandardTypes(), node.type) > 0) {
    return {"unsupported", "ingot does not have this operator",
            "run the model in ONNX Runtime with ingot's plugin"};
  }
  return {"unknown", "it is not an operator of ONNX",
          "export the model again with standard operators"};
}

std::optional<std::string> QuantisationFault(const Graph& graph, const Node& node) {
  if ((node.type != "QuantizeLinear" && node.type != "DequantizeLinear") ||
      node.input(1) == kNoValue)
    return std::nullopt;
  const Value& scale = graph.values[node.input(1)];
  if (!scale.is_constant() || !IsFloating(scale.dtype)) return std::nullopt;
  const Tensor scales = Converted(scale.constant, DType::kFloat32);
  if (!std::ranges::all_of(scales.elements<float>(),
                           [](float x) { return std::isfinite(x) && x > 0; })) {
    return "a scale is not finite and positive";
  }
  const ValueId zero = node.input(2);
  if (zero != kNoValue && graph.values[zero].is_constant() &&
      graph.values[zero].count() != scale.count()) {
    return "the zero point does not have the scale's shape";
  }
  return std::nullopt;
}

class Analysis {
 public:
  explicit Analysis(Threads& threads) : threads_(threads) {}

  void Visit(Graph graph) {
    std::set<ValueId> fixed;
    for (const Node& node : graph.nodes) {
      if (const auto fault = QuantisationFault(graph, node))
        Note("bad QDQ parameters", node.Label() + ": " + *fault);
      Grade grade = GradeOf(node);
      try {
        Deduce(threads_, graph, node);
      } catch (const Error& error) {
        // A rule may yet repair it, which only the whole graph's compilation tells.
        refusals_.emplace_back(nodes.size(), error.what());
      }
      const auto is_fixed = [&](ValueId id) {
        return id == kNoValue || fixed.contains(id) || graph.values[id].is_constant();
      };
      const OperatorKind* kind = FindOperator(node.type);
      if (node.type == "Constant") {
        fixed.insert(node.outputs[0]);
      } else if (kind != nullptr && !kind->traits.is_random &&
                 std::ranges::all_of(node.inputs, is_fixed)) {
        fixed.insert(node.outputs[0]);
        ++foldable;
      }
      nodes.push_back({{"name", node.name},
                       {"operator", node.type},
                       {"grade", grade.name},
                       {"reason", grade.reason},
                       {"remedy", grade.remedy}});
      for (const auto& [key, attribute] : node.attributes) {
        if (const auto* body = std::get_if<Subgraph>(&attribute)) Visit(**body);
      }
    }
  }

  // Returns why the graph cannot run, if it cannot.
  std::optional<std::string> TryToRun(Graph graph) {
    try {
      RequireSupported(graph);
      Rewrite(threads_, graph, Expansions());
      RequireExpanded(graph);
      return std::nullopt;
    } catch (const Error& error) {
      for (const auto& [index, reason] : refusals_) {
        nodes[index].update({{"grade", "unsupported"},
                             {"reason", reason},
                             {"remedy", "change its attributes or types"}});
      }
      return error.what();
    }
  }

  void Note(const char* kind, const std::string& detail) {
    notes.push_back({{"kind", kind}, {"detail", detail}});
  }

  Json nodes = Json::array();
  Json notes = Json::array();
  size_t foldable = 0;

 private:
  Threads& threads_;
  std::vector<std::pair<size_t, std::string>> refusals_;
};

Table GradeTable(const Json& nodes) {
  std::map<std::array<std::string, 4>, int> counts;
  for (const Json& node : nodes)
    ++counts[{node["grade"], node["operator"], node["reason"], node["remedy"]}];
  Table table{"Operators", {"operator", "nodes", "grade", "reason and remedy"}};
  for (const auto& [key, count] : counts) {
    table.rows.push_back(
        {{key[1]}, Number(count, 0), {key[0]}, {key[2].empty() ? "" : key[2] + "; " + key[3]}});
  }
  return table;
}

}  // namespace

Report AnalyzeGraph(Threads& threads, const StoredModel& model) {
  Analysis analysis(threads);
  analysis.Visit(model.graph);
  Report report{.failure = analysis.TryToRun(model.graph)};
  if (analysis.foldable > 0)
    analysis.Note("foldable constants",
                  fmt::format("{} nodes; optimize folds them", analysis.foldable));
  for (const auto* ports : {&model.inputs, &model.outputs}) {
    for (const TensorInfo& port : *ports) {
      if (!port.shape) analysis.Note("missing shape", port.name);
    }
  }
  if (!report.failure && PrecisionOf(model.graph) == "fp32") {
    StoredModel copy = model;
    const Json touched = RunPasses(threads, copy, Json::object());
    for (const auto& [pass, names] : touched.items()) {
      if (!names.empty())
        analysis.Note("fusable",
                      fmt::format("optimize's pass {} applies {} times", pass, names.size()));
    }
  }
  Json totals = {{"supported", 0}, {"partial", 0}, {"unsupported", 0}, {"unknown", 0}};
  for (const Json& node : analysis.nodes)
    ++totals[node["grade"].get<std::string>()].get_ref<int64_t&>();
  report.data = {{"grades", totals}, {"notes", analysis.notes}, {"nodes", analysis.nodes}};
  Table notes{"Notes"};
  for (const Json& note : analysis.notes) notes.rows.push_back({{note["kind"]}, {note["detail"]}});
  report.tables = {GradeTable(analysis.nodes), Facts("Nodes", totals), notes};
  return report;
}

}  // namespace ingot::toolchain
