// The commands that run one stage.

#include "base/file_writer.h"
#include "tasks/precompiled.h"
#include "toolchain/analyze.h"
#include "toolchain/calibration.h"
#include "toolchain/commands.h"
#include "toolchain/config.h"
#include "toolchain/optimize.h"
#include "toolchain/outputs.h"
#include "toolchain/stages.h"

namespace ingot::toolchain {
namespace {

void RequireOutput(const Request& request, const StoredModel& model) {
  if (request.output.extension() != ".onnx")
    throw UsageError("give an output that ends in .onnx, with -o");
  RequireWritable(request.output, model.files, request.overwrite);
}

void SaveResult(const Request& request, const Json& config, const StoredModel& model,
                Report& report) {
  const Paths files = Save(model, request.output, config["external_data_from"]);
  const Json sizes = {{"files", files},
                      {"bytes_before", FileBytes(model.files)},
                      {"bytes_after", FileBytes(files)}};
  report.data.update(sizes);
  report.tables.push_back(Facts("Output", sizes));
}

Report ListPasses() {
  Report report{.tables = {{"Passes", {"pass", "from opset", "what it does"}}}};
  for (const Pass& pass : Passes()) {
    report.data["passes"].push_back({{"name", pass.name},
                                     {"least_opset", pass.least_opset},
                                     {"description", pass.description}});
    report.tables[0].rows.push_back({{pass.name}, Number(pass.least_opset, 0), {pass.description}});
  }
  return report;
}

}  // namespace

Report ShowConfig(const Request& request) {
  Json config = ResolveConfig(request.config_file, request.flags);
  Source(request.models[0], config).Complete(config);
  return {config};
}

Report Analyze(const Request& request) {
  Source source(request.models[0], ResolveConfig(request.config_file, request.flags));
  request.notify(source.Summary());
  return AnalyzeGraph(*SharedPool(0), source.Read());
}

Report OptimizeFile(const Request& request) {
  if (request.lists) return ListPasses();
  const Json config = ResolveConfig(request.config_file, request.flags);
  if (config["optim"].is_null()) throw UsageError("$.optim is null, which skips this stage");
  if (request.dry_run && !request.output.empty())
    throw UsageError("--dry-run writes nothing, so it takes no -o");
  Source source(request.models[0], config);
  request.notify(source.Summary() + (request.dry_run ? "" : ", to " + request.output.string()));
  StoredModel model = source.Read();
  if (PrecisionOf(model.graph) != "fp32")
    throw DataError("{} is quantised already, and folding its constants would undo that",
                    source.name());
  if (!request.dry_run) RequireOutput(request, model);
  Report report{OptimizeStage(model, config)};
  report.tables = OptimizeTables(report.data);
  if (!request.dry_run) {
    SaveResult(request, config, model, report);
    return report;
  }
  Table touched{"Nodes that each pass would touch", {"pass", "node"}};
  for (const auto& [pass, names] : report.data["passes"].items()) {
    for (const Json& name : names) touched.rows.push_back({{pass}, {name}});
  }
  report.tables.push_back(touched);
  return report;
}

Report QuantizeFile(const Request& request) {
  const Json config = ResolveConfig(request.config_file, request.flags);
  const Json& quant = config["quant"];
  if (quant.is_null()) throw UsageError("give --precision: fp16, dynamic, int8, w8a16 or int4");
  // With --source, the loader's settings are that model's.
  Source source(request.models[0],
                request.source.empty() ? config : ResolveConfig({}, Json::object()));
  std::optional<Source> other;
  Source& context = request.source.empty() ? source : other.emplace(request.source, config);
  request.notify(fmt::format("{}, at {} to {}", source.Summary(), TextOf(config["precision"]),
                             request.output.string()));
  StoredModel model = source.Read(LeastOpset(quant));
  if (PrecisionOf(model.graph) != "fp32")
    throw DataError("{} is quantised already, as {}", source.name(), PrecisionOf(model.graph));
  RequireOutput(request, model);
  const auto saved = Find<std::string>(quant, "calibration_save_path");
  if (saved) {
    Paths inputs = QuantizeInputs(context, config);
    inputs.push_back(request.config_file);
    std::ranges::copy(model.files, std::back_inserter(inputs));
    for (const std::string& name : context.Companions())
      inputs.push_back(context.files().Get(name));
    RequireWritableBeside(*saved, request.output, inputs, request.overwrite);
  }
  Ranges ranges;
  Report report{QuantizeStage(model, context, config, request.notify, ranges)};
  report.tables = QuantizeTables(report.data);
  if (saved) WriteFile(*saved, AsBytes(Pretty(JsonOf(ranges))));
  SaveResult(request, config, model, report);
  return report;
}

Report CompileFolder(const Request& request) {
  Json flags = request.flags;
  if (!flags.contains("compile")) flags["compile"] = Json::object();
  const Json config = ResolveConfig(request.config_file, flags);
  Source source(request.models[0], config);
  const std::filesystem::path file = source.files().folder() / kPrecompiledFile;
  source.WeightFiles();  // Its data is guarded too.
  source.RequireTask();
  if (!source.files().commit().empty() || !source.files().named_file().empty()) {
    throw UsageError(
        "compile takes a model's own folder, such as `ingot build` or `ingot download -o` writes");
  }
  request.notify(fmt::format("{}, to {}", source.Summary(), file.string()));
  RequireWritable(file, {}, true);
  Report report{CompileStage(file.parent_path(), config)};
  report.data.update({{"file", file}, {"bytes", FileBytes({file})}});
  report.tables = {Facts("Compiled", report.data)};
  return report;
}

}  // namespace ingot::toolchain
