#include "compile/experts.h"

#include <algorithm>

#include "graph/tensors.h"
#include "kernels/block_weights.h"
#include "ops/experts.h"
#include "ops/operator.h"

namespace ingot {
namespace {

// One of the two products, of all experts, as the model stores it.
struct StoredProduct {
  StoredProduct(const Graph& graph, const Node& node, size_t which)
      : transposed(node.Int("transposed", 0) != 0) {
    const auto constant = [&](size_t input) {
      const ValueId id = node.input(input + which);
      if (id != kNoValue && !graph.values[id].is_constant())
        throw DataError("the weights must be constants");
      return id == kNoValue ? Tensor() : graph.values[id].constant;
    };
    weights = constant(kExpertsUp);
    bias = constant(kExpertsUpBias);
    scales = constant(kExpertsUpScales);
    const int64_t bits = node.Int("bits", 0);
    const bool is_stored_well =
        bits == 0 ? IsFloating(weights.dtype())
                  : (bits == 4 || bits == 8) && weights.dtype() == DType::kUint8 && !transposed;
    if (weights.shape().size() != 3 || weights.bytes().empty() || !is_stored_well) {
      throw DataError("the weights {} are not supported", Operand::Of(weights));
    }
    experts = weights.shape()[0];
    columns = weights.shape()[transposed ? 2 : 1];
    channels = weights.shape()[transposed ? 1 : 2] * (bits == 4 ? 2 : 1);
    const auto count = [](const Tensor& x) {
      return x.bytes().empty() ? 0 : Operand::Of(x).count();
    };
    const size_t per_column = count(scales) / (experts * columns);
    if (bits != 0 && per_column > 0) blocks = {static_cast<size_t>(bits), channels / per_column};
    if ((count(bias) != 0 && count(bias) != experts * columns) ||
        (bits != 0 && count(scales) * blocks.size != experts * columns * channels)) {
      throw DataError("the biases or the scales do not match the weights {}", Operand::Of(weights));
    }
  }

  // One expert's share of a tensor, as floats; empty for an absent tensor.
  std::vector<float> FloatsOf(const Tensor& all, size_t expert) const {
    if (all.bytes().empty()) return {};
    const size_t bytes = all.bytes().size() / experts;
    std::vector<float> floats(bytes / ByteSize(all.dtype()));
    Convert(all.dtype(), &all.bytes()[expert * bytes], floats.size(), DType::kFloat32,
            floats.data());
    return floats;
  }

  void PackExpert(const kernels::WeightLayout& layout, size_t expert, std::byte* packed) const {
    const std::vector<float> own_bias = FloatsOf(bias, expert);
    const std::vector<float> own_scales = FloatsOf(scales, expert);
    const uint8_t* values =
        weights.elements<uint8_t>().data() + expert * (weights.bytes().size() / experts);
    if (layout.blocks.bits != 0) {
      return kernels::PackBlockWeights(layout, {values, own_scales.data(), own_bias.data()},
                                       packed);
    }
    std::vector<float> floats =
        blocks.bits == 0 ? FloatsOf(weights, expert) : std::vector<float>(columns * channels);
    if (blocks.bits != 0) {
      const std::vector<float> zeros(own_scales.size(), static_cast<float>(1 << (blocks.bits - 1)));
      kernels::Dequantize(blocks, values, own_scales.data(), zeros.data(), floats.size(),
                          floats.data());
    }
    kernels::PackWeights(
        CallingThread(), layout,
        {floats.data(), transposed ? 1 : channels, transposed ? columns : 1, own_bias.data()},
        packed);
  }

  Tensor Pack(Threads& threads, const kernels::WeightLayout& layout) const {
    Tensor packed(DType::kUint8,
                  {static_cast<int64_t>(experts), static_cast<int64_t>(layout.bytes)});
    threads.ParallelFor(experts, [&](size_t expert) {
      PackExpert(layout, expert, packed.mutable_data() + expert * layout.bytes);
    });
    return packed;
  }

  bool transposed;
  Tensor weights, bias, scales;
  size_t experts, columns, channels;
  kernels::Blocks blocks;
};

Node Packed(Threads& threads, Graph& graph, Node node, Compute compute) {
  const StoredProduct up(graph, node, 0);
  const StoredProduct down(graph, node, 1);
  if (up.experts != down.experts || up.columns != 2 * down.channels ||
      up.channels != down.columns) {
    throw DataError("the two products of an expert do not fit together");
  }
  const bool keeps_blocks = up.blocks.size == down.blocks.size &&
                            kernels::CanKeepBlocks(compute, up.channels, up.blocks) &&
                            kernels::CanKeepBlocks(compute, down.channels, down.blocks);
  node.type = "ingot.PackedExperts";
  node.attributes.erase("transposed");
  node.attributes["compute"] = std::string(Name(compute));
  node.attributes["experts"] = static_cast<int64_t>(up.experts);
  node.attributes["channels"] = static_cast<int64_t>(up.channels);
  node.attributes["inner"] = static_cast<int64_t>(down.channels);
  node.attributes["bits"] = static_cast<int64_t>(keeps_blocks ? up.blocks.bits : 0);
  node.attributes["block_size"] = static_cast<int64_t>(keeps_blocks ? up.blocks.size : 0);
  const kernels::Mixture mixture = MixtureOf(node);
  node.inputs = {node.Needed(kExpertsRows), node.Needed(kExpertsLogits),
                 graph.Constant(up.Pack(threads, mixture.up)),
                 graph.Constant(down.Pack(threads, mixture.down))};
  return node;
}

}  // namespace

std::vector<ValueId> PackExperts(Threads& threads, Graph& graph, Compute compute) {
  std::vector<ValueId> routers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (graph.nodes[index].type != "ingot.Experts") continue;
    const Node node = graph.nodes[index];
    graph.nodes[index] = At("experts", [&] { return Packed(threads, graph, node, compute); });
    graph.RemoveUnused();
    routers.push_back(node.inputs[kExpertsLogits]);
  }
  // Logits may reach their node through reshapes.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend() && !routers.empty(); ++node) {
    const OperatorKind* kind = FindOperator(node->type);
    if (kind != nullptr && kind->traits.is_view)
      std::ranges::replace(routers, node->outputs[0], node->input(0));
  }
  return routers;
}

}  // namespace ingot
