// Matrix products.

#include "ops/products.h"

#include "base/buffer.h"
#include "graph/tensors.h"
#include "kernels/block_weights.h"
#include "kernels/linear.h"
#include "ops/activations.h"
#include "ops/matrix_stacks.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

// For weights that are not known before the run.
void PackAndMultiply(Threads& threads, const kernels::WeightLayout& layout,
                     const kernels::PlainWeights& weights, kernels::Product product) {
  thread_local Buffer buffer;
  std::byte* packed = buffer.Reserve(layout.bytes);
  kernels::PackWeights(threads, layout, weights, packed);
  product.weights = packed;
  kernels::Multiply(threads, layout, product);
}

struct MatMul {
  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    RequireSameType(in[0], in[1]);
    out[0].Set(in[0].dtype, MatrixStacks(in[0], in[1]).result());
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const MatrixStacks stacks(in[0], in[1]);
    const size_t channels = stacks.channels();
    const size_t columns = stacks.columns();
    stacks.ForEachPair(threads, [&](Threads& inner, const MatrixStacks::Pair& pair) {
      VisitNumber(in[0].dtype, [&]<class T>(T) {
        const T* x = in[0].as<T>() + pair.left * pair.rows * channels;
        const T* weights = in[1].as<T>() + pair.right * channels * columns;
        T* y = out[0].as<T>() + pair.result * pair.rows * columns;
        if constexpr (std::is_same_v<T, float>) {
          PackAndMultiply(inner, {Compute::kFp32, channels, columns}, {weights, 1, columns},
                          {x, pair.rows, nullptr, y});
        } else {
          std::fill_n(y, pair.rows * columns, 0);
          for (size_t i = 0; i < pair.rows * channels; ++i) {
            for (size_t c = 0; c < columns; ++c)
              y[i / channels * columns + c] += x[i] * weights[i % channels * columns + c];
          }
        }
      });
    });
  }
};

struct LinearBase {
  kernels::Activation activation;

  explicit LinearBase(const Node& node)
      : activation(ActivationNamed(node.Text("activation", ""))) {}

  static void InferRows(Inputs in, Outputs out, const Dim& columns, const Dim& channels) {
    RequireFloat32(in[kLinearRows]);
    RequireRank(in[kLinearRows], 1);
    Agreed(in[kLinearRows].shape.back(), channels, "the inner sizes");
    out[0].Set(DType::kFloat32, in[kLinearRows].shape);
    out[0].shape.back() = columns;
    for (const Operand* extra : {in.Find(kLinearFactor), in.Find(kLinearResidual)}) {
      if (extra == nullptr) continue;
      RequireFloat32(*extra);
      Agreed(Count(extra->shape), Count(out[0].shape), "the sizes of a residual and its output");
    }
  }

  kernels::Product ProductOf(Inputs in, Outputs out, size_t columns) const {
    return {.in = in[kLinearRows].as<float>(),
            .rows = out[0].count() / columns,
            .weights = in[kLinearWeights].data,
            .out = out[0].as<float>(),
            .activation = activation,
            .factor = FloatsOrNull(in.Find(kLinearFactor)),
            .residual = FloatsOrNull(in.Find(kLinearResidual))};
  }
};

struct Linear : LinearBase {
  using LinearBase::LinearBase;

  void Infer(Inputs in, Outputs out) const {
    const Operand& weights = in[kLinearWeights];
    RequireFloat32(weights);
    RequireRank(weights, 2, 2);
    if (const Operand* bias = in.Find(kLinearBias)) {
      RequireFloat32(*bias);
      Agreed(Count(bias->shape), weights.shape[0], "the sizes of the bias and a row");
    }
    InferRows(in, out, weights.shape[0], weights.shape[1]);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand& weights = in[kLinearWeights];
    const kernels::WeightLayout layout(Compute::kFp32, weights.size(1), weights.size(0));
    PackAndMultiply(threads, layout,
                    {weights.as<float>(), layout.channels, 1, FloatsOrNull(in.Find(kLinearBias))},
                    ProductOf(in, out, layout.columns));
  }
};

struct PackedLinear : LinearBase {
  kernels::WeightLayout layout;

  explicit PackedLinear(const Node& node) : LinearBase(node), layout(PackedLinearLayout(node)) {}
  void Infer(Inputs in, Outputs out) const {
    RequirePacked(in[kLinearWeights], layout.bytes);
    InferRows(in, out, static_cast<int64_t>(layout.columns), static_cast<int64_t>(layout.channels));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    kernels::Multiply(threads, layout, ProductOf(in, out, layout.columns));
  }
};

}  // namespace

kernels::WeightLayout PackedLinearLayout(const Node& node) {
  const Compute compute = ParseCompute(node.Text("compute"));
  const size_t channels = node.Int("channels");
  const kernels::Blocks blocks{static_cast<size_t>(node.Int("bits", 0)),
                               static_cast<size_t>(node.Int("block_size", 0))};
  if (blocks.bits != 0 && (channels == 0 || !kernels::CanKeepBlocks(compute, channels, blocks)))
    throw DataError("the weights cannot be in such blocks");
  return {compute, channels, static_cast<size_t>(node.Int("columns")), blocks};
}

void AddProducts(Registry& registry) {
  constexpr Traits kLinear{.row_inputs =
                               1U << kLinearRows | 1U << kLinearFactor | 1U << kLinearResidual};
  registry.Add<MatMul>("MatMul");
  registry.Add<Linear>("ingot.Linear", kLinear);
  registry.Add<PackedLinear>("ingot.PackedLinear", kLinear);
}

}  // namespace ingot
