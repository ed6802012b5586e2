#include <sys/resource.h>

#include <chrono>

#include "compile/compile.h"
#include "runtime/profile.h"
#include "toolchain/config.h"
#include "toolchain/exact_plan.h"
#include "toolchain/measurements.h"

namespace ingot::toolchain {
namespace {

using Clock = std::chrono::steady_clock;

double Milliseconds(Clock::time_point since) {
  return std::chrono::duration<double, std::milli>(Clock::now() - since).count();
}

void RunOnce(Threads& threads, const Plan& plan, const Feed& feed,
             std::function<void(const StepEvent&)> observe = {}) {
  plan.Run(threads, {1, [&](size_t, size_t input) { return Operand::Of(feed[input]); },
                     [](size_t, size_t, const Operand&) {}, std::move(observe)});
}

std::vector<Feed> Held(const Feeds& feeds) {
  std::vector<Feed> all;
  for (size_t i = 0; i < feeds.count; ++i) all.push_back(feeds.at(i));
  return all;
}

uint64_t PeakMemory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<uint64_t>(usage.ru_maxrss) * 1024;
}

Json Measure(const Request& request, const Plan& plan, const std::vector<Feed>& feeds,
             size_t thread_count) {
  const auto threads = SharedPool(thread_count);
  const int64_t batch =
      feeds[0].empty() || feeds[0][0].shape().empty() ? 1 : feeds[0][0].shape()[0];
  std::vector<std::string> shapes;
  for (const Tensor& tensor : feeds[0]) shapes.push_back(format_as(Operand::Of(tensor)));
  request.notify(fmt::format("Timing {} on {} threads", TextOf(shapes), threads->count()));
  const Statistics times = TimeRuns(*threads, plan, feeds, request);
  Json latency = times.ToJson();
  for (const int percent : {50, 90, 95, 99})
    latency[fmt::format("p{}", percent)] = times.Percentile(percent);
  return {{"batch", batch},
          {"threads", threads->count()},
          {"inputs", shapes},
          {"warm_up", request.warm_up},
          {"runs", times.sorted.size()},
          {"milliseconds", latency},
          {"samples_per_second", 1e3 * static_cast<double>(batch) / times.mean}};
}

}  // namespace

Statistics TimeRuns(Threads& threads, const Plan& plan, const std::vector<Feed>& feeds,
                    const Request& request) {
  for (size_t i = 0; i < request.warm_up; ++i) RunOnce(threads, plan, feeds[i % feeds.size()]);
  std::vector<double> times;
  const auto start = Clock::now();
  do {
    const auto before = Clock::now();
    RunOnce(threads, plan, feeds[times.size() % feeds.size()]);
    times.push_back(Milliseconds(before));
  } while (request.duration ? Milliseconds(start) < 1e3 * *request.duration
                            : times.size() < request.runs);
  return Statistics(std::move(times));
}

Table OperatorTimes(Threads& threads, const Plan& plan, const std::vector<Feed>& feeds,
                    std::string title, Json& data) {
  constexpr size_t kBrief = 8;
  constexpr size_t kFewestRuns = 16;
  Profile profile;
  const size_t count = std::max(kFewestRuns, feeds.size());
  for (size_t i = 0; i < count; ++i)
    RunOnce(threads, plan, feeds[i % feeds.size()], profile.Observer(plan));
  const auto rows = profile.Rows();
  const auto runs = static_cast<double>(count);
  double seconds = 0;
  for (const auto& [kind, total] : rows) seconds += total.seconds;
  Table table{std::move(title), {"operator", "calls", "ms a run", "%"}, {}, {3}, kBrief};
  for (const auto& [kind, total] : rows) {
    const double calls = static_cast<double>(total.calls) / runs;
    table.rows.push_back({{kind},
                          Number(calls, 0),
                          Number(1e3 * total.seconds / runs, 3),
                          Number(100 * total.seconds / seconds, 1)});
    data.push_back(
        {{"operator", kind}, {"calls", calls}, {"milliseconds", 1e3 * total.seconds / runs}});
  }
  return table;
}

std::vector<Table> SideBySide(Source& source, const StoredModel& built, const Json& config) {
  const auto threads = SharedPool(0);
  const StoredModel original = source.Read();
  const Feeds feeds = BuiltInFeeds(source, built, config);
  const std::vector<Feed> held = Held(feeds);
  const auto exact = ExactPlan(*threads, original.graph);
  const auto plan = ExactPlan(*threads, built.graph);
  std::vector<double> similarities;
  for (const Feed& feed : held) {
    Difference difference;
    difference.Add(Operand::Of(exact->Run(*threads, feed)[0]),
                   Operand::Of(plan->Run(*threads, feed)[0]));
    similarities.push_back(difference.Similarity());
  }
  Table both{fmt::format("Size, speed and accuracy on {}", feeds.origin),
             {"precision", "size", "samples/s", "output similarity"},
             {},
             {1, 2, 3}};
  const auto add = [&](const StoredModel& model, const Plan& its_plan, const char* role,
                       double similarity) {
    const Statistics times =
        TimeRuns(*threads, its_plan, held, {.warm_up = held.size(), .runs = 3 * held.size()});
    both.rows.push_back({{PrecisionOf(model.graph) + role},
                         Size(FileBytes(model.files)),
                         Number(1e3 / times.mean, 1),
                         Number(similarity, 4)});
  };
  add(original, *exact, " (source)", 1);
  add(built, *plan, " (built)", Statistics(similarities).mean);
  Json unused;
  std::vector<Table> tables{both,
                            OperatorTimes(*threads, *plan, held, "Time per operator", unused)};
  std::vector<LayerDifference> layers =
      CompareLayers(*threads, original.graph, built.graph, feeds.First(4));
  tables.push_back(LayerTable(layers));
  return tables;
}

Report Perf(const Request& request) {
  const Json config = ResolveConfig(request.config_file, request.flags);
  Report report;
  Table models{"Models", {"model", "precision", "size", "load ms"}, {}, {2}};
  Table speed{fmt::format("Milliseconds a run, with compute {}", Name(request.compute)),
              {"model", "batch", "threads", "mean", "deviation", "min", "p50", "p90", "p95", "p99",
               "max", "samples/s"},
              {},
              {11}};
  std::vector<Table> operators;
  const std::vector<size_t> thread_counts =
      request.threads.empty() ? std::vector<size_t>{0} : request.threads;
  for (const std::string& name : request.models) {
    const auto start = Clock::now();
    Source source(name, config);
    request.notify(fmt::format("{}, compute {}", source.Summary(), Name(request.compute)));
    const StoredModel model = source.Read();
    std::vector<Feeds> sweep;
    for (const int64_t batch : request.batches)
      sweep.push_back(GeneratedFeeds(
          model, {.batch = batch, .sizes = request.sizes, .settings = config["export"]}));
    if (!request.inputs.empty())
      sweep = {FileFeeds(source, model,
                         {{"path", request.inputs}, {"samples", request.runs}, {"seed", 0}},
                         request.notify)};
    if (sweep.empty())
      sweep = {GeneratedFeeds(model, {.sizes = request.sizes, .settings = config["export"]})};
    const Plan plan(
        At(name, [&] { return Compile(*SharedPool(0), model.graph, request.compute).graph; }));
    Json entry = {{"model", name},
                  {"precision", PrecisionOf(model.graph)},
                  {"compute", Name(request.compute)},
                  {"bytes", FileBytes(model.files)},
                  {"load_milliseconds", Milliseconds(start)}};
    models.rows.push_back({{name},
                           {entry["precision"]},
                           Size(entry["bytes"]),
                           Number(entry["load_milliseconds"], 0)});
    for (const Feeds& feeds : sweep) {
      for (const size_t threads : thread_counts) {
        const Json run = Measure(request, plan, Held(feeds), threads);
        std::vector<Cell> row{{name}, Number(run["batch"], 0), Number(run["threads"], 0)};
        for (size_t i = row.size(); i + 1 < speed.columns.size(); ++i)
          row.push_back(Number(run["milliseconds"][speed.columns[i]], 2));
        row.push_back(Number(run["samples_per_second"], 1));
        speed.rows.push_back(row);
        entry["measurements"].push_back(run);
      }
    }
    operators.push_back(OperatorTimes(*SharedPool(thread_counts[0]), plan, Held(sweep[0]),
                                      "Time per operator: " + name, entry["operators"]));
    report.data["models"].push_back(entry);
  }
  report.data["peak_memory_bytes"] = PeakMemory();
  if (request.models.size() == 1) {
    speed.columns.erase(speed.columns.begin());
    for (auto& row : speed.rows) row.erase(row.begin());
    --speed.plotted[0];
  }
  report.tables = {models, speed};
  std::ranges::move(operators, std::back_inserter(report.tables));
  report.tables.push_back(Facts("Process", report.data));
  return report;
}

}  // namespace ingot::toolchain
