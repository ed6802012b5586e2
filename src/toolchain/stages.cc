#include "toolchain/stages.h"

#include <cmath>

#include "compile/compile.h"
#include "graph/tensors.h"
#include "kernels/isa.h"
#include "tasks/precompiled.h"
#include "tasks/start.h"
#include "toolchain/exact_plan.h"
#include "toolchain/feeds.h"
#include "toolchain/optimize.h"
#include "toolchain/outputs.h"

namespace ingot::toolchain {
namespace {

// Returns the largest difference.
double RequireClose(const std::string& name, const Tensor& exact, const Tensor& result) {
  constexpr double kAbsolute = 1e-4;
  constexpr double kRelative = 1e-3;
  if (exact.shape() != result.shape() || exact.dtype() != result.dtype()) {
    throw CheckError(fmt::format("optimising changed {:?} from {} to {}", name, Operand::Of(exact),
                                 Operand::Of(result)));
  }
  if (!IsNumeric(exact.dtype())) return 0;
  const Tensor first = Converted(exact, DType::kFloat64);
  const Tensor second = Converted(result, DType::kFloat64);
  double largest = 0;
  const double* b = second.elements<double>().data();
  for (const double a : first.elements<double>()) {
    const double error = a == *b || (std::isnan(a) && std::isnan(*b)) ? 0 : std::abs(a - *b);
    if (error != 0 && !(error <= kAbsolute + kRelative * std::abs(a))) {
      throw CheckError(fmt::format(
          "optimising changed a value of {:?} from {} to {}. --disable PASS leaves a pass out",
          name, a, *b));
    }
    largest = std::max(largest, error);
    ++b;
  }
  return largest;
}

}  // namespace

Json OptimizeStage(StoredModel& model, const Json& config) {
  const auto threads = SharedPool(0);
  const Graph before = model.graph;
  const Feed feed = GeneratedFeeds(model, {.settings = config["export"]}).at(0);
  // Without fusions, so that a wrong rule cannot change both sides alike.
  const auto run = [&](const Graph& graph) {
    return At("checking the result on generated inputs, which the config's input_tensors can shape",
              [&] { return Plan(Expanded(*threads, Seeded(graph))).Run(*threads, feed); });
  };
  const std::vector<Tensor> exact = run(before);
  const Json touched = RunPasses(*threads, model, config["optim"]);
  const std::vector<Tensor> results = run(model.graph);
  double largest = 0;
  for (size_t i = 0; i < exact.size(); ++i)
    largest = std::max(largest, RequireClose(before.outputs[i].name, exact[i], results[i]));
  return {{"largest_difference", largest},
          {"passes", touched},
          {"operators_before", OperatorCounts(before)},
          {"operators_after", OperatorCounts(model.graph)}};
}

std::vector<Table> OptimizeTables(const Json& facts) {
  std::map<std::string, std::array<double, 2>> counts;
  std::array<double, 2> all{};
  for (const size_t side : {0, 1}) {
    for (const auto& [type, count] :
         facts[side == 0 ? "operators_before" : "operators_after"].items()) {
      all[side] += counts[type][side] = count.get<double>();
    }
  }
  Table table{"Operators that changed", {"operator", "before", "after"}};
  for (const auto& [type, count] : counts) {
    if (count[0] != count[1])
      table.rows.push_back({{type}, Number(count[0], 0), Number(count[1], 0)});
  }
  table.rows.push_back({{"all nodes"}, Number(all[0], 0), Number(all[1], 0)});
  return {table};
}

Json CompileStage(const std::filesystem::path& folder, const Json& config) {
  const Json& settings = config["compile"];
  const std::string isa(Name(kernels::ActiveIsa()));
  if (const auto asked = Find<std::string>(settings, "isa"); asked && asked != isa) {
    throw UsageError("$.compile.isa: this process runs {}, not {}. INGOT_ISA chooses a lower one",
                     isa, *asked);
  }
  if (settings["validate"] == false)
    throw UsageError("$.compile.validate: a compiled model is always run once");
  const Compute compute = ParseCompute(settings["compute"].get<std::string>());
  ModelFiles files(std::filesystem::absolute(folder), "");
  const Description model(files);
  const Artifact artifact =
      ChooseArtifact(files, "auto", Config(model.config).Text("model_type", ""), true);
  const auto task = Find<std::string>(config["loader"], "task");
  Container compiled;
  // Starting a model also runs it.
  const Recipe recipe =
      Start(model, artifact, task ? std::optional(ParseTask(*task)) : std::nullopt, compute,
            *SharedPool(0), compiled);
  recipe.Save(compiled);
  StampPrecompiled(files, compute, compiled);
  Json facts = {{"engine_version", INGOT_VERSION},
                {"isa", isa},
                {"task", Name(recipe.task)},
                {"compute", Name(compute)},
                {"precision", artifact.graph.empty()
                                  ? "fp32"
                                  : PrecisionOf(OnnxFile{folder / artifact.graph}.Read().graph)}};
  compiled.Keep("facts", facts.dump());
  compiled.Save(folder / kPrecompiledFile);
  return facts;
}

}  // namespace ingot::toolchain
