// Operators on quantised tensors.

#include "base/sizes.h"
#include "kernels/block_weights.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

// ingot.Dequantize(values, scales, zeros) works along the last axis, in blocks. Zeros are packed
// like the values, or are floats; without them, the middle of the range is zero.
struct Dequantize {
  kernels::Blocks blocks;

  explicit Dequantize(const Node& node) : blocks(node.Int("bits"), node.Int("block_size")) {
    if ((blocks.bits != 4 && blocks.bits != 8) || node.Int("block_size") <= 0) {
      throw DataError("only blocks of 4-bit or 8-bit values are supported");
    }
  }
  void Infer(Inputs in, Outputs out) const {
    if (in[0].dtype != DType::kUint8) throw DataError("expected uint8, found {}", in[0]);
    RequireFloat32(in[1]);
    RequireRank(in[0], 1);
    if (!in[0].shape.back().is_concrete()) throw NotKnownYet();
    const auto per_byte = static_cast<int64_t>(8 / blocks.bits);
    const Dim rows = Count(std::span(in[0].shape).first(in[0].rank() - 1));
    const Dim size = in[0].shape.back() * per_byte;
    const int64_t count = DivideUp<int64_t>(size.value(), blocks.size);
    Agreed(Count(in[1].shape), rows * count, "the numbers of scales and blocks");
    if (const Operand* zeros = in.Find(2)) {
      if (zeros->dtype != DType::kUint8) RequireFloat32(*zeros);
      Agreed(Count(zeros->shape),
             rows * (zeros->dtype == DType::kUint8 ? DivideUp(count, per_byte) : count),
             "the numbers of zero points and blocks");
    }
    out[0].Set(DType::kFloat32, in[0].shape);
    out[0].shape.back() = size;
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t size = out[0].shape.back().value();
    const size_t rows = out[0].count() / size;
    const size_t count = in[1].count() / rows;
    const Operand* given = in.Find(2);
    threads.ParallelRanges(rows, kElementGrain / size, [&](size_t first, size_t end) {
      absl::InlinedVector<float, 128> zeros(count, static_cast<float>(1 << (blocks.bits - 1)));
      for (size_t row = first; row < end; ++row) {
        for (size_t b = 0; b < count && given != nullptr; ++b) {
          zeros[b] =
              given->dtype == DType::kFloat32
                  ? given->as<float>()[row * count + b]
                  : kernels::ValueAt(given->as<uint8_t>() + row * DivideUp(count * blocks.bits, 8),
                                     blocks.bits, b);
        }
        kernels::Dequantize(blocks, in[0].as<uint8_t>() + row * size * blocks.bits / 8,
                            in[1].as<float>() + row * count, zeros.data(), size,
                            out[0].as<float>() + row * size);
      }
    });
  }
};

}  // namespace

void AddQuantised(Registry& registry) { registry.Add<Dequantize>("ingot.Dequantize"); }

}  // namespace ingot
