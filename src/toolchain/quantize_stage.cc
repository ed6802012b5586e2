#include <fmt/ranges.h>

#include "toolchain/accuracy_gate.h"
#include "toolchain/calibration.h"
#include "toolchain/evaluation.h"
#include "toolchain/optimize.h"
#include "toolchain/outputs.h"
#include "toolchain/stages.h"

namespace ingot::toolchain {
namespace {

// As the config's `eval.dataset`, whose columns it shares if the file is the same.
Json CalibrationData(const Json& config) {
  const Json& quant = config["quant"];
  Json settings = {
      {"path", quant["calibration_data"]}, {"samples", quant["samples"]}, {"seed", quant["seed"]}};
  if (!config["eval"].is_null() && config["eval"]["dataset"]["path"] == settings["path"]) {
    settings["columns"] = config["eval"]["dataset"]["columns"];
  }
  return settings;
}

Json FindRanges(Threads& threads, Quantizer& quantizer, const StoredModel& model, Source& source,
                const Json& config, const Notify& notify, Ranges& ranges) {
  const Json& quant = config["quant"];
  if (const auto saved = Find<std::string>(quant, "calibration_load_path")) {
    ranges = ReadRanges(*saved);
    return {{"calibration_data", "saved ranges in " + *saved}};
  }
  const bool is_random = quant["calibration_data"] == "random";
  const Feeds feeds = is_random ? GeneratedFeeds(model, {.count = quant["samples"],
                                                         .seed = quant["seed"],
                                                         .settings = config["export"]})
                                : FileFeeds(source, model, CalibrationData(config), notify);
  const std::string method = quant["calibration_method"];
  notify(fmt::format("Calibrating by {} on {} samples of {}", method, feeds.count, feeds.origin));
  ranges = Calibrate(threads, quantizer.graph(), quantizer.CalibratedTensors(), feeds, method);
  return {{"calibration_method", method},
          {"calibration_data", quant["calibration_data"]},
          {"calibration_samples", feeds.count}};
}

DropLimit LimitOf(const Json& config, const Measure& measure) {
  if (const auto given = DropLimit::Parse(config["quant"]["max_drop"])) return *given;
  if (measure.lower_is_better) return {0.05, true};
  // Four bits cannot reproduce outputs as closely, even where the task's metric does not move.
  return {!measure.of && config["precision"] == "int4" ? 0.05 : 0.005, false};
}

}  // namespace

Paths QuantizeInputs(Source& source, const Json& config) {
  const Json& quant = config["quant"];
  Paths files;
  if (Find<std::string>(quant, "calibration_data").value_or("random") != "random")
    files = DataFiles(source, CalibrationData(config));
  if (const auto saved = Find<std::string>(quant, "calibration_load_path"))
    files.emplace_back(*saved);
  if (!config["eval"].is_null())
    std::ranges::copy(DataFiles(source, config["eval"]["dataset"]), std::back_inserter(files));
  return files;
}

Json QuantizeStage(StoredModel& model, Source& source, const Json& config, const Notify& notify,
                   Ranges& ranges) {
  // Of the data set's rows, to rank nodes by; their outputs are all held.
  constexpr size_t kMostRanked = 48;
  const auto threads = SharedPool(0);
  const Json& quant = config["quant"];
  CleanUp(*threads, model.graph);
  Quantizer quantizer(model.graph, model.opset, quant);
  if (quantizer.candidates().empty()) {
    throw DataError("the precision {} converts none of the model's nodes",
                    TextOf(config["precision"]));
  }
  Measure measure{"output similarity"};
  std::optional<Evaluation> evaluation;
  if (!config["eval"].is_null()) {
    evaluation.emplace(source.RequireTask(), config["eval"]);
    measure = {evaluation->metric(), evaluation->lower_is_better(), [&](const Graph& graph) {
                 return evaluation
                     ->Score(source.Start(&graph, Compute::kFp32, 0))[evaluation->metric()]
                     .get<double>();
               }};
  }
  measure.has_logits = source.task() && HeadOf(*source.task()) != Head::kNone;
  Json facts = {{"precision", config["precision"]},
                {"weight_type", quant["weight_type"]},
                {"activation_type", quant["activation_type"]}};
  if (quant["mode"] == "static")
    facts.update(FindRanges(*threads, quantizer, model, source, config, notify, ranges));
  // Made-up numbers say nothing of which channels are large in use.
  const Feeds built_in = BuiltInFeeds(source, model, config);
  if (quant.value("balance", false) && built_in.origin != kGeneratedOrigin) {
    quantizer.SetBalances(
        FindBalances(*threads, quantizer.graph(), quantizer.ProductInputs(), built_in));
  }

  Json ranked = evaluation ? config["eval"]["dataset"] : Json();
  ranked["samples"] = kMostRanked;
  const Feeds feeds = evaluation ? FileFeeds(source, model, ranked, notify) : built_in;
  Verdict verdict = RunGate(*threads, quantizer, ranges, feeds, measure, LimitOf(config, measure),
                            quant["search_seconds"], notify);
  if (!verdict.passed()) {
    throw CheckError(fmt::format(
        "{} falls from {:.5g} to {:.5g}, by more than {:.4g}, even with {} of {} nodes "
        "in float. {}Choose a higher precision, or allow more with --max-drop",
        measure.name, verdict.source, verdict.result, verdict.limit, verdict.reverted.size(),
        quantizer.candidates().size(),
        verdict.ran_out_of_time ? "The search ended at its limit, --search-seconds. " : ""));
  }
  model.graph = std::move(verdict.graph);
  std::map<std::string, std::string> in_float = quantizer.declined();
  for (const std::string& name : verdict.reverted) in_float[name] = "sensitive";
  facts["nodes_converted"] = quantizer.candidates().size() - verdict.reverted.size();
  facts["left_in_float"] = in_float;
  const size_t skipped = evaluation ? evaluation->dataset().skipped() : 0;
  facts["verification"] = {{"measure", measure.name},
                           {"data", feeds.origin},
                           {"samples", evaluation ? evaluation->dataset().size() : feeds.count},
                           {"samples_skipped", skipped},
                           {"source", verdict.source},
                           {"result", verdict.result},
                           {"drop", verdict.drop},
                           {"limit", verdict.limit},
                           {"reverted", verdict.reverted}};
  return facts;
}

std::vector<Table> QuantizeTables(const Json& facts) {
  constexpr size_t kMostNamed = 2;
  std::map<std::string, Strings> reasons;
  for (const auto& [name, reason] : facts["left_in_float"].items()) reasons[reason].push_back(name);
  Table in_float{"Left in float", {"why", "nodes", "such as"}};
  for (auto& [reason, names] : reasons) {
    const Cell count = Number(static_cast<double>(names.size()), 0);
    if (reason == "sensitive") names = facts["verification"]["reverted"].get<Strings>();
    names.resize(std::min(names.size(), kMostNamed));
    in_float.rows.push_back({{reason}, count, {TextOf(names)}});
  }
  const Json& check = facts["verification"];
  const size_t skipped = check["samples_skipped"];
  Table accuracy{
      fmt::format("Accuracy on {} ({} samples{})", TextOf(check["data"]), TextOf(check["samples"]),
                  skipped > 0 ? fmt::format("; {} skipped", skipped) : ""),
      {"measure", "source", facts["precision"], "lost", "limit"}};
  accuracy.rows.push_back({{check["measure"]},
                           Number(check["source"], 4),
                           Number(check["result"], 4),
                           Number(check["drop"], 4),
                           Number(check["limit"], 4)});
  return {Facts("Quantisation", facts), in_float, accuracy};
}

}  // namespace ingot::toolchain
