#include "toolchain/accuracy_gate.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "toolchain/difference.h"
#include "toolchain/exact_plan.h"

namespace ingot::toolchain {
namespace {

// An offset that all logits of a row share changes no ranking, but would make any two rows alike.
double SimilarityOf(const Tensor& exact, const Tensor& result, bool are_logits) {
  if (exact.shape() != result.shape()) return NAN;
  const size_t width = exact.shape().empty() ? 1 : exact.shape().back();
  Difference difference;
  if (!are_logits || width < 2) {
    difference.Add(Operand::Of(exact), Operand::Of(result));
    return difference.Similarity();
  }
  const Tensor first = Operand::Of(Converted(exact, DType::kFloat32)).Copy();
  const Tensor second = Operand::Of(Converted(result, DType::kFloat32)).Copy();
  const Operand a = Operand::Of(first);
  const Operand b = Operand::Of(second);
  for (size_t at = 0; at < a.count(); at += width) {
    const std::span<float> row = a.elements<float>().subspan(at, width);
    const float mean = std::accumulate(row.begin(), row.end(), 0.0f) / static_cast<float>(width);
    for (size_t i = at; i < at + width && std::isfinite(mean); ++i) {
      a.as<float>()[i] -= mean;
      b.as<float>()[i] -= mean;
    }
  }
  difference.Add(a, b);
  return difference.Similarity();
}

class Search {
 public:
  Search(Threads& threads, Quantizer& quantizer, const Ranges& ranges, const Feeds& feeds,
         bool has_logits)
      : threads_(threads),
        quantizer_(quantizer),
        ranges_(ranges),
        feeds_(feeds),
        has_logits_(has_logits),
        all_(feeds.count) {
    std::iota(all_.begin(), all_.end(), 0);
    const auto plan = ExactPlan(threads, quantizer.graph());
    for (const size_t i : all_) exact_.push_back(plan->Run(threads, feeds.at(i)));
  }

  Graph With(const std::vector<std::string>& reverted) {
    return quantizer_.Apply(ranges_, {reverted.begin(), reverted.end()});
  }

  // The mean over all samples, of which it notes the most damaged.
  double Similarity(const Graph& graph) {
    constexpr size_t kMostDamaged = 8;
    const std::vector<double> each = Similarities(graph, all_);
    damaged_ = all_;
    std::ranges::stable_sort(damaged_, {}, [&](size_t i) { return each[i]; });
    damaged_.resize(std::min(damaged_.size(), kMostDamaged));
    return Mean(each);
  }

  // The best `count` of the nodes that are still converted. Trying a node costs a compilation, so
  // only those that add the most noise where they stand are tried.
  std::vector<std::string> Rank(std::vector<std::string> reverted, size_t count,
                                const std::function<bool()>& is_late) {
    const Names done(reverted.begin(), reverted.end());
    const Feeds damaged = feeds_.Subset(damaged_);
    std::map<std::string, double> added;
    for (const LayerDifference& layer :
         CompareLayers(threads_, quantizer_.graph(), With(reverted), damaged.First(3))) {
      added[layer.node] = layer.added_noise;
    }
    std::vector<std::string> names;
    std::ranges::set_difference(quantizer_.candidates(), done, std::back_inserter(names));
    std::ranges::stable_sort(names, std::greater(),
                             [&](const std::string& name) { return added[name]; });
    names.resize(std::min(names.size(), count));
    std::map<std::string, double> regained;
    reverted.emplace_back();
    for (const std::string& name : names) {
      if (is_late()) return {};
      reverted.back() = name;
      regained[name] = Mean(Similarities(With(reverted), damaged_));
    }
    std::ranges::stable_sort(names, std::greater(),
                             [&](const std::string& name) { return regained[name]; });
    return names;
  }

 private:
  static double Mean(const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  }

  // A sample's similarity is that of its worst output, and NaN is as bad as can be.
  std::vector<double> Similarities(const Graph& graph, const std::vector<size_t>& samples) const {
    const auto plan = ExactPlan(threads_, graph);
    std::vector<double> each(samples.size(), 1);
    threads_.ParallelFor(samples.size(), [&](size_t i) {
      const std::vector<Tensor> results = plan->Run(CallingThread(), feeds_.at(samples[i]));
      for (size_t output = 0; output < results.size(); ++output) {
        const Tensor& exact = exact_[samples[i]][output];
        if (!IsNumeric(exact.dtype())) continue;
        const double similarity = SimilarityOf(exact, results[output], has_logits_);
        each[i] = std::min(each[i], std::isnan(similarity) ? -1 : similarity);
      }
    });
    return each;
  }

  Threads& threads_;
  Quantizer& quantizer_;
  const Ranges& ranges_;
  const Feeds& feeds_;
  bool has_logits_;
  std::vector<size_t> all_;
  std::vector<size_t> damaged_;
  std::vector<std::vector<Tensor>> exact_;
};

}  // namespace

Verdict RunGate(Threads& threads, Quantizer& quantizer, const Ranges& ranges, const Feeds& feeds,
                const Measure& measure, DropLimit limit, double seconds, const Notify& notify) {
  Search search(threads, quantizer, ranges, feeds, measure.has_logits);
  Verdict verdict{.source = measure.of ? measure.of(quantizer.graph()) : 1};
  verdict.limit = limit.amount * (limit.is_relative ? std::abs(verdict.source) : 1);
  const auto judge = [&] {
    verdict.graph = search.With(verdict.reverted);
    verdict.similarity = search.Similarity(verdict.graph);
    verdict.result = measure.of ? measure.of(verdict.graph) : verdict.similarity;
    verdict.drop = (verdict.source - verdict.result) * (measure.lower_is_better ? -1 : 1);
    if (verdict.passed()) return;
    notify(fmt::format("{} falls by {:.4g} with {} of {} nodes in float; the limit is {:.4g}",
                       measure.name, verdict.drop, verdict.reverted.size(),
                       quantizer.candidates().size(), verdict.limit));
  };
  judge();
  // At least one node stays converted: a float model is no answer to a request for a smaller one.
  const auto left = [&] { return quantizer.candidates().size() - 1 - verdict.reverted.size(); };
  const auto step = [&] { return std::max<size_t>(1, verdict.reverted.size() / 2); };
  const auto is_late = [&, start = std::chrono::steady_clock::now()] {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    return verdict.ran_out_of_time = spent.count() >= seconds;
  };
  while (!verdict.passed() && left() > 0 && !is_late()) {
    constexpr size_t kShortestList = 8;
    std::vector<std::string> ranked =
        search.Rank(verdict.reverted, std::max(kShortestList, 2 * step()), is_late);
    // The worse half may owe its place on the list to nothing but the list's length.
    ranked.resize(std::min((ranked.size() + 1) / 2, left()));
    for (auto next = ranked.begin(); next != ranked.end() && !verdict.passed() && !is_late();) {
      for (size_t count = step(); count > 0 && next != ranked.end(); --count)
        verdict.reverted.push_back(*next++);
      const double before = verdict.similarity;
      judge();
      if (verdict.similarity < before) break;
    }
  }
  return verdict;
}

}  // namespace ingot::toolchain
