#include "toolchain/difference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "toolchain/exact_plan.h"

namespace ingot::toolchain {
namespace {

double Decibels(double signal, double error) {
  return error == 0 ? INFINITY : 10 * std::log10(signal / error);
}

// Constants have no error of their own to show.
std::map<std::string, ValueId> ComputedValues(const Graph& graph) {
  std::map<std::string, ValueId> values;
  for (const Node& node : graph.nodes) {
    const std::string& name = graph.values[node.outputs[0]].name;
    if (node.type != "Constant" && !name.empty()) values.emplace(name, node.outputs[0]);
  }
  return values;
}

}  // namespace

void Difference::Add(const Operand& reference, const Operand& candidate) {
  if (reference.shape != candidate.shape)
    throw DataError("one model gives {}, and the other {}", reference, candidate);
  constexpr size_t kChunk = 1024;
  std::array<double, kChunk> a{};
  std::array<double, kChunk> b{};
  const size_t total = reference.count();
  for (size_t first = 0; first < total; first += kChunk) {
    const size_t size = std::min(kChunk, total - first);
    Convert(reference.dtype, reference.data + first * ByteSize(reference.dtype), size,
            DType::kFloat64, a.data());
    Convert(candidate.dtype, candidate.data + first * ByteSize(candidate.dtype), size,
            DType::kFloat64, b.data());
    for (size_t i = 0; i < size; ++i) {
      if (std::isinf(a[i]) && a[i] == b[i]) continue;
      const double error = std::abs(a[i] - b[i]);
      reference_energy += a[i] * a[i];
      candidate_energy += b[i] * b[i];
      error_energy += error * error;
      largest_error = std::isnan(error) ? error : std::max(largest_error, error);
      peak = std::max(peak, std::abs(a[i]));
      ++count;
    }
  }
}

double Difference::Noise() const { return error_energy == 0 ? 0 : error_energy / reference_energy; }
double Difference::Sqnr() const { return Decibels(reference_energy, error_energy); }
double Difference::Psnr() const { return Decibels(peak * peak, MeanSquare()); }
double Difference::MeanSquare() const { return count == 0 ? 0 : error_energy / count; }

double Difference::Cosine() const {
  if (error_energy == 0) return 1;
  if (reference_energy == 0 || candidate_energy == 0) return 0;
  return (reference_energy + candidate_energy - error_energy) / 2 /
         std::sqrt(reference_energy * candidate_energy);
}

double Difference::Similarity() const {
  return error_energy == 0 ? 1 : 1 - error_energy / (reference_energy + candidate_energy);
}

std::vector<LayerDifference> CompareLayers(Threads& threads, Graph reference, Graph candidate,
                                           const Feeds& feeds) {
  const std::map<std::string, ValueId> ours = ComputedValues(reference);
  const std::map<std::string, ValueId> theirs = ComputedValues(candidate);
  std::vector<LayerDifference> layers;
  std::map<ValueId, size_t> layer_of;
  reference.outputs.clear();
  candidate.outputs.clear();
  for (const Node& node : reference.nodes) {
    const std::string& name = reference.values[node.outputs[0]].name;
    if (!ours.contains(name) || !theirs.contains(name)) continue;
    layer_of[node.outputs[0]] = layers.size();
    layers.push_back({name, node.name, node.type});
    reference.outputs.push_back({name, node.outputs[0]});
    candidate.outputs.push_back({name, theirs.at(name)});
  }
  if (layers.empty()) throw DataError("the models have no tensors of the same name");
  const auto first = ExactPlan(threads, reference);
  const auto second = ExactPlan(threads, std::move(candidate));
  for (size_t i = 0; i < feeds.count; ++i) {
    const Feed feed = feeds.at(i);
    const std::vector<Tensor> exact = first->Run(threads, feed);
    const std::vector<Tensor> results = second->Run(threads, feed);
    threads.ParallelFor(layers.size(), [&](size_t j) {
      if (!IsFloating(exact[j].dtype()) || !IsFloating(results[j].dtype()) ||
          exact[j].shape() != results[j].shape())
        return;
      layers[j].difference.Add(Operand::Of(exact[j]), Operand::Of(results[j]));
    });
  }
  std::vector<double> noise(reference.values.size());
  for (const Node& node : reference.nodes) {
    double& own = noise[node.outputs[0]];
    for (const ValueId id : node.inputs) own = std::max(own, id == kNoValue ? 0 : noise[id]);
    if (!layer_of.contains(node.outputs[0])) continue;
    LayerDifference& layer = layers[layer_of[node.outputs[0]]];
    const double measured = layer.difference.Noise();
    const double inherited = std::exchange(own, std::isnan(measured) ? INFINITY : measured);
    layer.added_noise = std::isinf(inherited) ? 0 : own - inherited;
  }
  std::erase_if(layers, [](const LayerDifference& layer) { return layer.difference.count == 0; });
  return layers;
}

Table LayerTable(std::vector<LayerDifference>& layers) {
  constexpr size_t kBrief = 12;
  std::ranges::stable_sort(layers, std::greater(), &LayerDifference::added_noise);
  Table table{"Error per layer, by the noise that it adds",
              {"tensor", "operator", "added noise", "SQNR dB", "cosine"},
              {},
              {2, 3},
              kBrief};
  for (const LayerDifference& layer : layers) {
    table.rows.push_back({{layer.tensor},
                          {layer.type},
                          Scientific(layer.added_noise),
                          Number(layer.difference.Sqnr(), 1),
                          Number(layer.difference.Cosine(), 6)});
  }
  return table;
}

Statistics::Statistics(std::vector<double> values) : sorted(std::move(values)) {
  if (std::ranges::any_of(sorted, [](double x) { return std::isnan(x); })) sorted = {NAN};
  std::ranges::sort(sorted);
  std::vector<double> finite = sorted;
  std::erase_if(finite, [](double x) { return !std::isfinite(x); });
  if (finite.empty()) {
    mean = sorted.front();
    return;
  }
  const auto count = static_cast<double>(finite.size());
  mean = std::accumulate(finite.begin(), finite.end(), 0.0) / count;
  for (const double x : finite) deviation += (x - mean) * (x - mean) / count;
  deviation = std::sqrt(deviation);
}

double Statistics::Percentile(double percent) const {
  const double place = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - std::floor(place));
}

Json Statistics::ToJson() const {
  return {{"mean", JsonNumber(mean)},
          {"deviation", deviation},
          {"min", JsonNumber(sorted.front())},
          {"max", JsonNumber(sorted.back())}};
}

}  // namespace ingot::toolchain
