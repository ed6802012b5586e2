#include "toolchain/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "toolchain/config.h"
#include "toolchain/exact_plan.h"

namespace ingot::toolchain {
namespace {

constexpr size_t kBins = 2048;
constexpr double kShareClipped = 1 - 0.99999;

using Histogram = std::array<uint64_t, kBins>;

// Clips half of the share from each end, by whole bins.
Range Clipped(const Histogram& counts, Range range) {
  const double tail = std::accumulate(counts.begin(), counts.end(), 0.0) * kShareClipped / 2;
  const double width = (double{range.high} - range.low) / kBins;
  const auto cut = [&](auto bin) {
    double bins = 0;
    for (uint64_t seen = *bin; static_cast<double>(seen) < tail; seen += *++bin) ++bins;
    return static_cast<float>(bins * width);
  };
  return {range.low + cut(counts.begin()), range.high - cut(counts.rbegin())};
}

// Runs a graph for some of the tensors inside it.
class Watch {
 public:
  Watch(Threads& threads, Graph graph, const Names& tensors) : threads_(threads) {
    graph.outputs.clear();
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      if (!tensors.contains(graph.values[id].name)) continue;
      graph.outputs.push_back({names.emplace_back(graph.values[id].name), id});
    }
    plan_ = ExactPlan(threads, std::move(graph));
  }

  // `see` gets an index into `names`.
  void Run(const Feeds& feeds, const std::function<void(size_t, const Operand&)>& see) const {
    for (size_t i = 0; i < feeds.count; ++i) {
      const Feed feed = feeds.at(i);
      At(fmt::format("sample {}", i + 1), [&] {
        plan_->Run(threads_, {1, [&](size_t, size_t input) { return Operand::Of(feed[input]); },
                              [&](size_t, size_t output, const Operand& x) { see(output, x); }});
      });
    }
  }

  std::vector<std::string> names;

 private:
  Threads& threads_;
  std::unique_ptr<Plan> plan_;
};

}  // namespace

Balances FindBalances(Threads& threads, Graph graph, const Names& tensors, const Feeds& feeds) {
  // On MiniLM, DistilBERT and BERT, this power leaves a third to a twentieth of the noise. No
  // channel is enlarged, since a few samples cannot show that it is always small.
  constexpr float kPower = 0.75f;
  constexpr float kLeastExcess = 2;
  const Watch watch(threads, std::move(graph), tensors);
  std::vector<std::vector<float>> peaks(watch.names.size());
  watch.Run(feeds, [&](size_t tensor, const Operand& x) {
    std::vector<float>& peak = peaks[tensor];
    peak.resize(x.size(x.rank() - 1));
    const std::span<const float> values = x.elements<const float>();
    for (size_t row = 0; row < values.size(); row += peak.size()) {
      for (size_t c = 0; c < peak.size(); ++c)
        peak[c] = std::max(peak[c], std::abs(values[row + c]));
    }
  });
  Balances balances;
  for (size_t i = 0; i < peaks.size(); ++i) {
    std::vector<float> sorted = peaks[i];
    std::ranges::sort(sorted);
    const float usual = sorted.empty() ? 0 : sorted[sorted.size() / 2];
    if (usual == 0 || !std::isfinite(sorted.back()) || sorted.back() < kLeastExcess * usual)
      continue;
    for (const float peak : peaks[i])
      balances[watch.names[i]].push_back(std::pow(std::max(peak / usual, 1.0f), kPower));
  }
  return balances;
}

Ranges Calibrate(Threads& threads, Graph graph, const Names& tensors, const Feeds& feeds,
                 std::string_view method) {
  const Watch watch(threads, std::move(graph), tensors);
  std::vector<Range> ranges(watch.names.size());
  watch.Run(feeds, [&](size_t tensor, const Operand& values) {
    Range range = ranges[tensor];
    for (const float x : values.elements<float>()) {
      if (!std::isfinite(x))
        throw DataError("the tensor {:?} holds {}", watch.names[tensor],
                        std::isnan(x) ? "NaN" : "an infinity");
      range = {std::min(range.low, x), std::max(range.high, x)};
    }
    ranges[tensor] = range;
  });
  if (method == "percentile") {
    std::vector<Histogram> histograms(ranges.size());
    watch.Run(feeds, [&](size_t tensor, const Operand& values) {
      const double low = ranges[tensor].low;
      const double per_unit = ranges[tensor].high > low ? kBins / (ranges[tensor].high - low) : 0;
      for (const float x : values.elements<float>())
        ++histograms[tensor]
                    [static_cast<size_t>(std::clamp<double>((x - low) * per_unit, 0, kBins - 1))];
    });
    for (size_t i = 0; i < ranges.size(); ++i) ranges[i] = Clipped(histograms[i], ranges[i]);
  }
  Ranges named;
  for (size_t i = 0; i < ranges.size(); ++i) named[watch.names[i]] = ranges[i];
  return named;
}

Json JsonOf(const Ranges& ranges) {
  Json all = Json::object();
  for (const auto& [name, range] : ranges) all[name] = {range.low, range.high};
  return {{"generator", "ingot"}, {"format_version", kFormatVersion}, {"ranges", all}};
}

Ranges ReadRanges(const std::filesystem::path& file) {
  const Json stored = ReadJson(file);
  RequireKnownFormat(stored, file);
  Ranges ranges;
  At(file.string(), [&] {
    for (const auto& [name, ends] :
         Require<std::map<std::string, std::pair<float, float>>>(stored, "ranges")) {
      if (!std::isfinite(ends.second - ends.first) || ends.first > ends.second)
        throw DataError("{:?} has no valid range", name);
      ranges[name] = {ends.first, ends.second};
    }
  });
  return ranges;
}

}  // namespace ingot::toolchain
