// Matrix products of 8-bit integers.

#include "ops/integer_products.h"

#include "base/buffer.h"
#include "graph/tensors.h"
#include "kernels/integer_product.h"
#include "ops/activations.h"
#include "ops/matrix_stacks.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

using Zeros = absl::InlinedVector<int32_t, 4>;

void RequireBytes(const Operand& values, const Operand* zeros) {
  if (values.dtype != DType::kInt8 && values.dtype != DType::kUint8)
    throw DataError("expected int8 or uint8, found {}", values);
  if (zeros != nullptr) RequireSameType(values, *zeros);
}

// The zero points of the `count` lines from `first` on. There is one for all, one for each line of
// a matrix, or one for each line of the whole stack.
Zeros ZerosOf(const Operand* given, size_t first, size_t count) {
  if (given == nullptr) return {0};
  const size_t known = given->count();
  if (known == 0 || (known % count != 0 && count % known != 0))
    throw DataError("the zero points {} do not fit their tensor", *given);
  Zeros zeros(known == 1 ? 1 : count);
  for (size_t i = 0; i < zeros.size(); ++i) {
    const uint8_t byte = given->as<uint8_t>()[(first + i) % known];
    zeros[i] = given->dtype == DType::kInt8 ? static_cast<int8_t>(byte) : byte;
  }
  return zeros;
}

struct MatMulInteger {
  void Infer(Inputs in, Outputs out) const {
    for (size_t i = 0; i < 2; ++i) RequireBytes(in[i], in.Find(2 + i));
    out[0].Set(DType::kInt32, MatrixStacks(in[0], in[1]).result());
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const MatrixStacks stacks(in[0], in[1]);
    const kernels::IntegerLayout layout(stacks.channels(), stacks.columns(),
                                        in[1].dtype == DType::kInt8);
    stacks.ForEachPair(threads, [&](Threads& inner, const MatrixStacks::Pair& pair) {
      thread_local Buffer buffer;
      std::byte* packed = buffer.Reserve(layout.bytes);
      kernels::PackIntegers(
          layout, in[1].as<uint8_t>() + pair.right * layout.channels * layout.columns, packed);
      const Zeros row_zeros = ZerosOf(in.Find(2), pair.left * pair.rows, pair.rows);
      const Zeros column_zeros = ZerosOf(in.Find(3), pair.right * layout.columns, layout.columns);
      kernels::Multiply(inner, layout,
                        {in[0].as<uint8_t>() + pair.left * pair.rows * layout.channels,
                         in[0].dtype == DType::kInt8, pair.rows, packed, row_zeros, column_zeros,
                         out[0].as<int32_t>() + pair.result * pair.rows * layout.columns});
    });
  }
};

struct IntegerLinear {
  kernels::IntegerLayout layout;
  kernels::Activation activation;

  explicit IntegerLinear(const Node& node)
      : layout(node.Int("channels"), node.Int("columns"), node.Int("signed") != 0),
        activation(ActivationNamed(node.Text("activation", ""))) {}
  void Infer(Inputs in, Outputs out) const {
    const Operand& x = in[kIntegerRows];
    const auto columns = static_cast<int64_t>(layout.columns);
    RequireBytes(x, in.Find(kIntegerRowZeros));
    RequireRank(x, 1);
    RequirePacked(in[kIntegerWeights], layout.bytes);
    Agreed(x.shape.back(), static_cast<int64_t>(layout.channels), "the inner sizes");
    out[0].Set(in.Find(kIntegerScale) != nullptr ? DType::kFloat32 : DType::kInt32, x.shape);
    out[0].shape.back() = columns;
    for (const size_t i : {kIntegerScale, kIntegerBias, kIntegerResidual}) {
      if (in.Find(i) == nullptr) continue;
      RequireFloat32(in[i]);
      if (i != kIntegerScale || Count(in[i].shape) != 1)
        Agreed(Count(in[i].shape), i == kIntegerResidual ? Count(out[0].shape) : columns,
               "the sizes of a term and the output");
    }
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t rows = out[0].count() / layout.columns;
    const auto floats = [&](size_t input) {
      return in.Find(input) != nullptr ? in[input].elements<const float>()
                                       : std::span<const float>();
    };
    const Zeros row_zeros = ZerosOf(in.Find(kIntegerRowZeros), 0, rows);
    const Zeros column_zeros = ZerosOf(in.Find(kIntegerColumnZeros), 0, layout.columns);
    kernels::Multiply(
        threads, layout,
        {in[kIntegerRows].as<uint8_t>(), in[kIntegerRows].dtype == DType::kInt8, rows,
         in[kIntegerWeights].data, row_zeros, column_zeros, out[0].data, floats(kIntegerScale),
         floats(kIntegerBias).data(), activation, floats(kIntegerResidual).data()});
  }
};

}  // namespace

Tensor PackedIntegers(const Tensor& weights) {
  const kernels::IntegerLayout layout(weights.shape()[0], weights.shape()[1],
                                      weights.dtype() == DType::kInt8);
  Tensor packed(DType::kUint8, {static_cast<int64_t>(layout.bytes)});
  kernels::PackIntegers(layout, weights.elements<uint8_t>().data(), packed.mutable_data());
  return packed;
}

void AddIntegerProducts(Registry& registry) {
  registry.Add<MatMulInteger>("MatMulInteger");
  registry.Add<IntegerLinear>("ingot.IntegerLinear");
}

}  // namespace ingot
