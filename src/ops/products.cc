// Matrix products.

#include "ops/products.h"

#include "base/buffer.h"
#include "kernels/linear.h"
#include "ops/activations.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

const float* FloatsOrNull(const Operand* operand) {
  return operand != nullptr ? operand->as<float>() : nullptr;
}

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
  // Both sides as stacks of matrices: a vector on the left is one row, on the right one column.
  static std::pair<Shape, Shape> Matrices(Inputs in) {
    std::pair shapes(in[0].shape, in[1].shape);
    if (in[0].rank() == 1) shapes.first.insert(shapes.first.begin(), 1);
    if (in[1].rank() == 1) shapes.second.push_back(1);
    return shapes;
  }
  static Shape Stack(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

  void Infer(Inputs in, Outputs out) const {
    for (size_t i = 0; i < 2; ++i) {
      RequireFloat32(in[i]);
      RequireRank(in[i], 1);
    }
    const auto [a, b] = Matrices(in);
    Agreed(a.back(), b[b.size() - 2], "the inner sizes");
    Shape shape = Broadcast(Stack(a), Stack(b));
    if (in[0].rank() > 1) shape.push_back(a[a.size() - 2]);
    if (in[1].rank() > 1) shape.push_back(b.back());
    out[0].Set(DType::kFloat32, shape);
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const auto [a, b] = Matrices(in);
    const kernels::WeightLayout layout(Compute::kFp32, a.back().value(), b.back().value());
    const Operand left{.shape = Stack(a)};
    const Operand right{.shape = Stack(b)};
    const Operand stack{.shape = Broadcast(left.shape, right.shape)};
    const Sizes left_strides = BroadcastStrides(left, stack.rank());
    const Sizes right_strides = BroadcastStrides(right, stack.rank());
    // With one matrix on the right, the whole left side is one matrix.
    const size_t products = right.count() == 1 ? 1 : stack.count();
    const size_t rows = out[0].count() / products / layout.columns;
    const auto multiply = [&](Threads& inner, size_t index) {
      const float* x = in[0].as<float>();
      const float* weights = in[1].as<float>();
      for (size_t axis = stack.rank(), rest = index; axis-- > 0; rest /= stack.size(axis)) {
        x += rest % stack.size(axis) * left_strides[axis] * rows * layout.channels;
        weights += rest % stack.size(axis) * right_strides[axis] * layout.channels * layout.columns;
      }
      PackAndMultiply(inner, layout, {weights, 1, layout.columns},
                      {x, rows, nullptr, out[0].as<float>() + index * rows * layout.columns});
    };
    if (products == 1) return multiply(threads, 0);
    threads.ParallelFor(products, [&](size_t index) { multiply(CallingThread(), index); });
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

  explicit PackedLinear(const Node& node)
      : LinearBase(node),
        layout(ParseCompute(node.Text("compute")), node.Int("channels"), node.Int("columns")) {}
  void Infer(Inputs in, Outputs out) const {
    RequirePacked(in[kLinearWeights], layout.bytes);
    InferRows(in, out, static_cast<int64_t>(layout.columns), static_cast<int64_t>(layout.channels));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    kernels::Multiply(threads, layout, ProductOf(in, out, layout.columns));
  }
};

}  // namespace

void AddProducts(Registry& registry) {
  constexpr Traits kLinear{.row_inputs =
                               1U << kLinearRows | 1U << kLinearFactor | 1U << kLinearResidual};
  registry.Add<MatMul>("MatMul");
  registry.Add<Linear>("ingot.Linear", kLinear);
  registry.Add<PackedLinear>("ingot.PackedLinear", kLinear);
}

}  // namespace ingot
