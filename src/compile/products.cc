#include "compile/products.h"

#include <cmath>

#include "compile/blocks.h"
#include "graph/tensors.h"
#include "kernels/block_weights.h"
#include "ops/convolution.h"
#include "ops/operator.h"
#include "ops/products.h"

namespace ingot {
namespace {

static_assert(size_t{kLinearWeights} == kConvWeights && size_t{kLinearBias} == kConvBias);

// Minimal filtering has 16/9 as many weights, which a small image does not pay for.
bool HasFewPositions(const Value& images) {
  constexpr double kLeastPositions = 100;
  const std::span<const Dim> shape = images.shape;
  return images.known() && Count(shape.subspan(1, shape.size() - 2)).Most() < kLeastPositions;
}

// A few rows from all over.
Tensor SomeRows(std::span<const float> rows, size_t channels) {
  constexpr size_t kRowsKept = 48;
  std::vector<float> kept;
  const size_t step = (rows.size() / channels / kRowsKept + 1) * channels;
  for (size_t at = 0; at < rows.size(); at += step)
    kept.insert(kept.end(), &rows[at], &rows[at] + channels);
  const auto width = static_cast<int64_t>(channels);
  return MakeTensor<float>({std::ssize(kept) / width, width}, kept);
}

Tensor InBlocks(const Node& node, const FoundBlocks& found, const Tensor& bias) {
  const kernels::WeightLayout layout = PackedLinearLayout(node);
  Tensor packed(DType::kUint8, {static_cast<int64_t>(layout.bytes)});
  kernels::PackBlockWeights(
      layout, {found.values.data(), found.scales.data(), bias.elements<float>().data()},
      packed.mutable_data());
  return packed;
}

}  // namespace

std::vector<Product> Product::AllOf(const Graph& graph) {
  std::vector<Product> products;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.type != "ingot.Linear" && node.type != "ingot.Conv") continue;
    const Value& weights = graph.values[node.inputs[kLinearWeights]];
    const ValueId bias = node.input(kLinearBias);
    if (weights.is_constant() && weights.dtype == DType::kFloat32 &&
        (weights.rank() == 2) == (node.type == "ingot.Linear") && weights.count() > 0 &&
        (bias == kNoValue || graph.values[bias].is_constant())) {
      products.push_back(Product(graph, index));
    }
  }
  return products;
}

Product::Product(const Graph& graph, size_t index)
    : index_(index),
      node_(graph.nodes[index]),
      weights_(graph.values[node_.inputs[kLinearWeights]].constant) {
  if (node_.input(kLinearBias) != kNoValue)
    bias_ = graph.values[std::exchange(node_.inputs[kLinearBias], kNoValue)].constant;
  if (node_.type == "ingot.Linear") {
    node_.type = "ingot.PackedLinear";
    node_.attributes["columns"] = weights_.shape()[0];
    node_.attributes["channels"] = weights_.shape()[1];
  } else {
    node_.type = "ingot.PackedConv";
    node_.attributes["filters"] = weights_.shape();
    if (HasFewPositions(graph.values[node_.outputs[0]])) node_.attributes["few_positions"] = 1;
  }
}

void Product::Observe(const Operand& first, std::span<const float> rows) {
  if (rows.empty()) return;
  const size_t channels = first.size(first.rank() - 1);
  const size_t count = rows.size() / channels;
  std::vector<double> sums(channels);
  std::vector<double> squares(channels);
  for (size_t row = 0; row < count; ++row) {
    const std::span<const float> x = rows.subspan(row * channels, channels);
    for (size_t k = 0; k < channels; ++k) {
      sums[k] += x[k];
      squares[k] += double{x[k]} * x[k];
    }
  }
  for (size_t k = 0; k < channels; ++k) {
    const double mean = sums[k] / static_cast<double>(count);
    const double variance = squares[k] / static_cast<double>(count) - mean * mean;
    mean_.push_back(std::isfinite(variance) ? static_cast<float>(mean) : 0);
    deviation_.push_back(static_cast<float>(std::sqrt(std::max(variance, 0.0))));
  }
  sample_ = is_linear() ? SomeRows(rows, channels) : first.Copy();
}

Node Product::NodeFor(Compute compute) const {
  Node node = node_;
  node.attributes["compute"] = std::string(Name(compute));
  return node;
}

Tensor Product::Packed(Threads& threads, Compute compute) const {
  const kernels::PlainWeights plain{.values = weights_.elements<float>().data(),
                                    .column_stride = static_cast<size_t>(weights_.shape()[1]),
                                    .channel_stride = 1,
                                    .bias = bias_.elements<float>().data(),
                                    .input_mean = mean_.empty() ? nullptr : mean_.data(),
                                    .input_deviation = mean_.empty() ? nullptr : deviation_.data(),
                                    .are_kept = true};
  const auto pack = [&](const auto& layout, const auto& packer) {
    Tensor packed(DType::kUint8, {static_cast<int64_t>(layout.bytes)});
    packer(threads, layout, plain, packed.mutable_data());
    return packed;
  };
  if (!is_linear()) return pack(PackedLayout(NodeFor(compute)), kernels::PackFilters);
  return pack(PackedLinearLayout(NodeFor(compute)), kernels::PackWeights);
}

void Product::Pack(Threads& threads, Graph& graph, Compute compute) {
  compute_ = compute;
  Node node = NodeFor(compute);
  // The integer arithmetics balance the channels, which would change the blocks' numbers.
  const auto found = is_linear() && compute == Compute::kFp32
                         ? FindBlocks(threads, weights_.elements<float>(), weights_.shape()[1])
                         : std::nullopt;
  if (found) {
    node.attributes["bits"] = static_cast<int64_t>(found->blocks.bits);
    node.attributes["block_size"] = static_cast<int64_t>(found->blocks.size);
  }
  node.inputs[kLinearWeights] =
      graph.Constant(found ? InBlocks(node, *found, bias_) : Packed(threads, compute));
  graph.nodes[index_] = std::move(node);
}

double Product::OwnError(Threads& threads, const Graph& graph) const {
  if (sample_.bytes().empty()) return 0;
  const auto run = [&](Compute compute, const Tensor& packed) {
    Node node = NodeFor(compute);
    node.attributes.erase("activation");
    return Evaluate(threads, node, std::array{sample_, packed})[0];
  };
  const Tensor exact = run(Compute::kFp32, Packed(threads, Compute::kFp32));
  const Tensor rounded =
      run(compute_, graph.values[graph.nodes[index_].inputs[kLinearWeights]].constant);
  double error = 0;
  double size = 0;
  const float* value = rounded.elements<float>().data();
  for (const double expected : exact.elements<float>()) {
    error += std::pow(*value++ - expected, 2);
    size += expected * expected;
  }
  return std::isnan(error) ? INFINITY : error / (size + 1e-30);
}

}  // namespace ingot
