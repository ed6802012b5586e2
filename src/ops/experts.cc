#include "ops/experts.h"

#include <cmath>

#include "base/sizes.h"
#include "kernels/block_weights.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

struct Experts {
  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[kExpertsRows]);
    RequireRank(in[kExpertsRows], 1);
    out[0].Set(DType::kFloat32, in[kExpertsRows].shape);
  }
  void Run(Threads&, Inputs, Outputs) const {
    throw DataError("the weights of experts must be constants, and their rows must not be");
  }
};

struct PackedExperts {
  kernels::Mixture mixture;

  explicit PackedExperts(const Node& node) : mixture(MixtureOf(node)) {}
  void Infer(Inputs in, Outputs out) const {
    Experts().Infer(in, out);
    RequireFloat32(in[kExpertsLogits]);
    const Shape& shape = in[kExpertsRows].shape;
    Agreed(shape.back(), static_cast<int64_t>(mixture.up.channels), "the sizes of a row");
    Agreed(Count(std::span(shape).first(shape.size() - 1)) * static_cast<int64_t>(mixture.experts),
           Count(in[kExpertsLogits].shape), "the numbers of router logits needed and given");
    RequirePacked(in[kExpertsUp], CheckedMultiply(mixture.up.bytes, mixture.experts));
    RequirePacked(in[kExpertsDown], CheckedMultiply(mixture.down.bytes, mixture.experts));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    kernels::Mixture bound = mixture;
    bound.up_weights = in[kExpertsUp].data;
    bound.down_weights = in[kExpertsDown].data;
    kernels::Mix(threads, bound, in[kExpertsRows].as<float>(), in[kExpertsLogits].as<float>(),
                 out[0].count() / mixture.down.columns, out[0].as<float>());
  }
};

}  // namespace

kernels::Mixture MixtureOf(const Node& node) {
  const Compute compute = ParseCompute(node.Text("compute"));
  const kernels::Blocks blocks(node.Int("bits", 0), node.Int("block_size", 0));
  const size_t channels = node.Int("channels");
  const size_t inner = node.Int("inner");
  for (const size_t size : {channels, inner}) {
    if (size == 0 || (blocks.bits != 0 && !kernels::CanKeepBlocks(compute, size, blocks)))
      throw DataError("the weights cannot be in such blocks");
  }
  if (node.Int("chosen") < 1 || node.Int("chosen") > node.Int("experts")) {
    throw DataError("{} of {} experts cannot be chosen", node.Int("chosen"), node.Int("experts"));
  }
  return {.experts = static_cast<size_t>(node.Int("experts")),
          .chosen = static_cast<size_t>(node.Int("chosen")),
          .renormalise = node.Int("renormalise", 1) != 0,
          .gate = {node.Float("alpha", 1), node.Float("beta", 0), node.Float("limit", INFINITY),
                   node.Int("interleaved", 0) != 0},
          .up = {compute, channels, CheckedMultiply(inner, 2), blocks},
          .down = {compute, inner, channels, blocks}};
}

void AddExperts(Registry& registry) {
  constexpr Traits kTraits{.row_inputs = 1U << kExpertsRows | 1U << kExpertsLogits,
                           .wants_many_rows = true};
  registry.Add<Experts>("ingot.Experts", kTraits);
  registry.Add<PackedExperts>("ingot.PackedExperts", kTraits);
}

}  // namespace ingot
