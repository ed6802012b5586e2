#include "compile/products.h"

#include <cmath>

#include "kernels/linear.h"
#include "ops/products.h"

namespace ingot {

std::vector<Product> Product::AllOf(const Graph& graph) {
  std::vector<Product> products;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.type != "ingot.Linear") continue;
    const Value& weights = graph.values[node.inputs[kLinearWeights]];
    const ValueId bias = node.input(kLinearBias);
    if (weights.is_constant() && weights.dtype == DType::kFloat32 && weights.rank() == 2 &&
        weights.count() > 0 && (bias == kNoValue || graph.values[bias].is_constant())) {
      products.push_back(Product(graph, index));
    }
  }
  return products;
}

Product::Product(const Graph& graph, size_t index)
    : index_(index),
      plain_(graph.nodes[index]),
      weights_(graph.values[plain_.inputs[kLinearWeights]].constant),
      columns_(weights_.shape()[0]),
      channels_(weights_.shape()[1]) {
  if (plain_.input(kLinearBias) != kNoValue)
    bias_ = graph.values[plain_.input(kLinearBias)].constant;
}

void Product::Observe(std::span<const float> rows) {
  constexpr size_t kRowsKept = 48;
  const size_t count = rows.size() / channels_;
  if (count == 0) return;
  std::vector<double> sums(channels_);
  std::vector<double> squares(channels_);
  for (size_t row = 0; row < count; ++row) {
    const std::span<const float> x = rows.subspan(row * channels_, channels_);
    for (size_t k = 0; k < channels_; ++k) {
      sums[k] += x[k];
      squares[k] += double{x[k]} * x[k];
    }
    if (row % (count / kRowsKept + 1) == 0) some_rows_.insert(some_rows_.end(), x.begin(), x.end());
  }
  for (size_t k = 0; k < channels_; ++k) {
    const double mean = sums[k] / static_cast<double>(count);
    const double variance = squares[k] / static_cast<double>(count) - mean * mean;
    mean_.push_back(std::isfinite(variance) ? static_cast<float>(mean) : 0);
    deviation_.push_back(static_cast<float>(std::sqrt(std::max(variance, 0.0))));
  }
}

Tensor Product::Packed(Threads& threads, Compute compute) const {
  const kernels::WeightLayout layout(compute, channels_, columns_);
  Tensor packed(DType::kUint8, {static_cast<int64_t>(layout.bytes)});
  kernels::PackWeights(threads, layout,
                       {.values = weights_.elements<float>().data(),
                        .column_stride = channels_,
                        .channel_stride = 1,
                        .bias = bias_.elements<float>().data(),
                        .input_mean = mean_.empty() ? nullptr : mean_.data(),
                        .input_deviation = mean_.empty() ? nullptr : deviation_.data()},
                       packed.mutable_data());
  return packed;
}

void Product::Pack(Threads& threads, Graph& graph, Compute compute) {
  compute_ = compute;
  Node node = plain_;
  node.type = "ingot.PackedLinear";
  node.inputs[kLinearWeights] = graph.Constant(Packed(threads, compute_));
  if (node.input(kLinearBias) != kNoValue) node.inputs[kLinearBias] = kNoValue;
  node.attributes["compute"] = std::string(Name(compute_));
  node.attributes["channels"] = static_cast<int64_t>(channels_);
  node.attributes["columns"] = static_cast<int64_t>(columns_);
  graph.nodes[index_] = std::move(node);
}

double Product::OwnError(Threads& threads, const Graph& graph) const {
  const auto multiply = [&](Compute compute, const Tensor& packed) {
    const size_t rows = some_rows_.size() / channels_;
    std::vector<float> result(rows * columns_);
    kernels::Multiply(threads, {compute, channels_, columns_},
                      {some_rows_.data(), rows, packed.bytes().data(), result.data()});
    return result;
  };
  const auto exact = multiply(Compute::kFp32, Packed(threads, Compute::kFp32));
  const auto rounded =
      multiply(compute_, graph.values[graph.nodes[index_].inputs[kLinearWeights]].constant);
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    error += std::pow(double{rounded[i]} - exact[i], 2);
    size += std::pow(double{exact[i]}, 2);
  }
  return std::isnan(error) ? INFINITY : error / (size + 1e-30);
}

}  // namespace ingot
