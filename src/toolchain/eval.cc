#include <chrono>
#include <deque>

#include "toolchain/commands.h"
#include "toolchain/config.h"
#include "toolchain/evaluation.h"
#include "toolchain/source.h"

namespace ingot::toolchain {
namespace {

Report Columns(Task task) {
  const Scheme scheme = Scheme::Of(task);
  Report report{{{"task", Name(task)}, {"metrics", scheme.metrics}},
                {{"Columns", {"role", "what it holds"}}}};
  for (const auto& [role, meaning] : scheme.columns) {
    report.data["columns"][role] = meaning;
    report.tables[0].rows.push_back({{role}, {meaning}});
  }
  report.tables.push_back(Facts("Evaluation", report.data));
  return report;
}

Json Score(Source& source, const Evaluation& evaluation, Compute compute) {
  Json entry = {{"model", source.name()}, {"precision", "fp32"}};
  std::optional<StoredModel> stored;
  if (!source.is_checkpoint())
    entry["precision"] = PrecisionOf(stored.emplace(source.Read()).graph);
  entry["bytes"] = FileBytes(stored ? stored->files : source.WeightFiles());
  const auto model = source.Start(stored ? &stored->graph : nullptr, compute, 0);
  const auto start = std::chrono::steady_clock::now();
  entry["metrics"] = evaluation.Score(model);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  entry["samples_per_second"] = static_cast<double>(evaluation.dataset().size()) / time.count();
  return entry;
}

}  // namespace

Report Eval(const Request& request) {
  const Json config = ResolveConfig(request.config_file, request.flags);
  std::deque<Source> sources;
  if (!request.baseline.empty()) sources.emplace_back(request.baseline, config);
  for (const std::string& name : request.models) sources.emplace_back(name, config);
  if (!sources[0].task()) sources[0].WeightFiles();  // Damage is the likelier cause.
  const Task task = sources[0].RequireTask();
  if (request.lists) return Columns(task);
  if (config["eval"].is_null())
    throw UsageError("give labelled data with --data FILE; --schema shows its columns");
  for (const Source& source : sources) {
    if (source.RequireTask() != task)
      throw UsageError("{} is for {}, not {}", source.name(), Name(*source.task()), Name(task));
    request.notify(fmt::format("{}, compute {}", source.Summary(), Name(request.compute)));
  }
  const Evaluation evaluation(task, config["eval"]);
  Report report{{{"task", Name(task)},
                 {"compute", Name(request.compute)},
                 {"dataset", evaluation.dataset().Summary()}}};
  Table table{
      "Size, speed and accuracy", {"model", "precision", "size", "samples/s"}, {}, {2, 3, 4}};
  std::ranges::copy(Scheme::Of(task).metrics, std::back_inserter(table.columns));
  if (sources.size() > 1) table.columns.emplace_back("change");
  std::optional<double> first;
  for (Source& source : sources) {
    Json entry = Score(source, evaluation, request.compute);
    std::vector<Cell> row{{source.name()},
                          {entry["precision"]},
                          Size(entry["bytes"]),
                          Number(entry["samples_per_second"], 1)};
    for (const Json& value : entry["metrics"]) row.push_back(Number(value, 4));
    const double main = entry["metrics"][evaluation.metric()];
    if (first) entry["change"] = main - *first;
    if (sources.size() > 1) row.push_back({first ? fmt::format("{:+.4f}", main - *first) : "", 0});
    first = first.value_or(main);
    table.rows.push_back(row);
    report.data["models"].push_back(entry);
  }
  report.tables = {Facts("Data", report.data["dataset"]), table};
  return report;
}

}  // namespace ingot::toolchain
