#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "toolchain/commands.h"
#include "toolchain/config.h"
#include "toolchain/difference.h"
#include "toolchain/exact_plan.h"
#include "toolchain/source.h"

namespace ingot::toolchain {
namespace {

struct OutputDifference {
  std::string name;
  size_t first;
  size_t second;
  std::vector<Difference> samples = {};

  template <class Measure>
  Statistics Of(Measure measure) const {
    std::vector<double> values;
    for (const Difference& sample : samples) values.push_back(std::invoke(measure, sample));
    return Statistics(values);
  }
};

// Gives the candidate its inputs in the reference's order.
void AlignInputs(const StoredModel& reference, StoredModel& candidate) {
  const auto names = [](const StoredModel& model) {
    return model.inputs | std::views::transform(&TensorInfo::name);
  };
  if (!std::ranges::is_permutation(names(reference), names(candidate))) {
    throw DataError("one model takes {}, and the other {}", fmt::join(names(reference), ", "),
                    fmt::join(names(candidate), ", "));
  }
  std::ranges::sort(candidate.graph.inputs, {}, [&](const Graph::Port& port) {
    return std::ranges::find(reference.inputs, port.name, &TensorInfo::name);
  });
}

std::vector<OutputDifference> CompareOutputs(Threads& threads, const Graph& reference,
                                             const Graph& candidate, const Feeds& feeds) {
  std::vector<OutputDifference> outputs;
  for (size_t i = 0; i < reference.outputs.size(); ++i) {
    const auto twin =
        std::ranges::find(candidate.outputs, reference.outputs[i].name, &Graph::Port::name);
    if (twin != candidate.outputs.end())
      outputs.push_back({twin->name, i, static_cast<size_t>(twin - candidate.outputs.begin())});
  }
  if (outputs.empty()) throw DataError("the models have no output of the same name");
  const auto first = ExactPlan(threads, reference);
  const auto second = ExactPlan(threads, candidate);
  for (size_t i = 0; i < feeds.count; ++i) {
    const Feed feed = feeds.at(i);
    const std::vector<Tensor> exact = first->Run(threads, feed);
    const std::vector<Tensor> results = second->Run(threads, feed);
    for (OutputDifference& output : outputs) {
      At(output.name, [&] {
        output.samples.emplace_back().Add(Operand::Of(exact[output.first]),
                                          Operand::Of(results[output.second]));
      });
    }
  }
  return outputs;
}

// Each sample must pass, and NaN passes nothing.
std::optional<std::string> FailureOf(const Request& request, const OutputDifference& output) {
  for (const Difference& sample : output.samples) {
    if (request.min_sqnr && !(sample.Sqnr() >= *request.min_sqnr))
      return fmt::format("{:?} has an SQNR of {:.1f} dB, below {}", output.name, sample.Sqnr(),
                         *request.min_sqnr);
    if (request.min_cosine && !(sample.Cosine() >= *request.min_cosine))
      return fmt::format("{:?} has a cosine of {:.6f}, below {}", output.name, sample.Cosine(),
                         *request.min_cosine);
    if (request.max_error && !(sample.largest_error <= *request.max_error))
      return fmt::format("{:?} has an error of {:.3g}, above {}", output.name, sample.largest_error,
                         *request.max_error);
  }
  return std::nullopt;
}

}  // namespace

Report Compare(const Request& request) {
  const Json config = ResolveConfig(request.config_file, request.flags);
  const auto threads = SharedPool(0);
  Source first(request.models[0], config);
  Source second(request.models[1], config);
  request.notify("Reference " + first.Summary());
  request.notify("Candidate " + second.Summary());
  const StoredModel reference = first.Read();
  StoredModel candidate = second.Read();
  AlignInputs(reference, candidate);
  Source& context = first.task() ? first : second;
  const Feeds feeds =
      request.inputs.empty()
          ? BuiltInFeeds(context, reference, config)
          : FileFeeds(context, reference,
                      {{"path", request.inputs}, {"samples", request.runs}, {"seed", 42}},
                      request.notify);

  std::vector<OutputDifference> outputs =
      CompareOutputs(*threads, reference.graph, candidate.graph, feeds);
  std::optional<std::string> missing;
  for (const Graph::Port& output : reference.graph.outputs) {
    if (std::ranges::count(outputs, output.name, &OutputDifference::name) > 0) continue;
    missing = fmt::format("the candidate has no output {:?}", output.name);
    request.notify("warning: " + *missing);
  }
  std::ranges::stable_sort(outputs, {}, [](const OutputDifference& output) {
    return std::max(-HUGE_VAL, output.Of(&Difference::Sqnr).mean);
  });
  Report report{{{"reference", first.name()},
                 {"candidate", second.name()},
                 {"data", feeds.origin},
                 {"samples", feeds.count}}};
  Table table{fmt::format("Outputs on {} ({} samples), worst first", feeds.origin, feeds.count),
              {"output", "SQNR dB", "worst", "PSNR dB", "cosine", "worst", "MSE", "largest error"},
              {},
              {1}};
  for (const OutputDifference& output : outputs) {
    const Statistics sqnr = output.Of(&Difference::Sqnr);
    const Statistics psnr = output.Of(&Difference::Psnr);
    const Statistics cosine = output.Of(&Difference::Cosine);
    const Statistics mse = output.Of(&Difference::MeanSquare);
    const Statistics largest = output.Of(&Difference::largest_error);
    report.data["outputs"].push_back({{"name", output.name},
                                      {"sqnr", sqnr.ToJson()},
                                      {"psnr", psnr.ToJson()},
                                      {"cosine", cosine.ToJson()},
                                      {"mse", mse.ToJson()},
                                      {"largest_error", largest.ToJson()}});
    table.rows.push_back({{output.name},
                          Number(sqnr.mean, 1),
                          Number(sqnr.sorted[0], 1),
                          Number(psnr.mean, 1),
                          Number(cosine.mean, 6),
                          Number(cosine.sorted[0], 6),
                          Scientific(mse.mean),
                          Scientific(largest.sorted.back())});
    if (!report.failure) report.failure = FailureOf(request, output);
  }
  const bool is_gate = request.min_sqnr || request.min_cosine || request.max_error;
  if (is_gate && !report.failure) report.failure = missing;
  report.tables = {table};
  if (!request.layers) return report;
  std::vector<LayerDifference> layers =
      CompareLayers(*threads, reference.graph, candidate.graph, feeds);
  report.tables.push_back(LayerTable(layers));
  for (const auto& [tensor, node, type, difference, added_noise] : layers) {
    report.data["layers"].push_back({{"tensor", tensor},
                                     {"node", node},
                                     {"operator", type},
                                     {"added_noise", JsonNumber(added_noise)},
                                     {"sqnr", JsonNumber(difference.Sqnr())},
                                     {"psnr", JsonNumber(difference.Psnr())},
                                     {"cosine", JsonNumber(difference.Cosine())},
                                     {"mse", JsonNumber(difference.MeanSquare())},
                                     {"largest_error", JsonNumber(difference.largest_error)}});
  }
  return report;
}

}  // namespace ingot::toolchain
