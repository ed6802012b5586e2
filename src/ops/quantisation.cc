// Operators that turn floats into small integers and back.

#include <cmath>
#include <mutex>

#include "base/sizes.h"
#include "graph/tensors.h"
#include "kernels/block_weights.h"
#include "kernels/integer_product.h"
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

kernels::Extremes RangeOf(DType integer) {
  const bool is_signed = Name(integer)[0] == 'i';
  const float count = std::ldexp(1.0f, static_cast<int>(BitSize(integer)));
  return {is_signed ? -count / 2 : 0, (is_signed ? count / 2 : count) - 1};
}

// Inputs 1 and 2 are a scale and a zero point: for the whole tensor, for each place on an axis, or
// for each block along it.
class Granularity {
 public:
  explicit Granularity(const Node& node)
      : axis_(node.Int("axis", 1)), block_(node.Int("block_size", 0)) {}

  void Check(Inputs in) const {
    const Dim count = Count(in[1].shape);
    if (in.Find(2) != nullptr)
      Agreed(Count(in[2].shape), count, "the numbers of zero points and scales");
    if (count == 1 || !count.is_concrete()) return;
    Shape shape = in[0].shape;
    Dim& size = shape[Axis(axis_, shape.size())];
    if (block_ > 0) size = size.is_concrete() ? DivideUp(size.value(), block_) : Dim::Unknown();
    Agreed(count, block_ > 0 ? Count(shape) : size, "the numbers of scales and of what they scale");
  }

  // Calls visit(first, count, scale, zero) on each run of elements that share these.
  void ForEachRun(Threads& threads, Inputs in,
                  absl::FunctionRef<void(size_t, size_t, float, float)> visit) const {
    const Tensor scales = Converted(in[1].View(), DType::kFloat32);
    const Tensor zeros =
        in.Find(2) != nullptr ? Converted(in[2].View(), DType::kFloat32) : Tensor();
    const bool is_whole = in[1].count() == 1;
    const size_t along = is_whole ? 0 : Axis(axis_, in[0].rank());
    const size_t size = is_whole ? 1 : in[0].size(along);
    const size_t inner = is_whole ? in[0].count() : in[0].count(along + 1, in[0].rank());
    const size_t block = is_whole ? 0 : std::max<int64_t>(block_, 0);
    threads.ParallelRanges(in[0].count(), kElementGrain, [&](size_t first, size_t end) {
      for (size_t at = first, count = 0; at < end; at += count) {
        const size_t place = at / inner % size;
        const size_t index =
            block == 0
                ? place
                : (at / inner / size * DivideUp(size, block) + place / block) * inner + at % inner;
        count = std::min({block == 0 ? inner - at % inner : 1, end - at, kLongestRun});
        visit(at, count, scales.elements<float>()[index],
              zeros.bytes().empty() ? 0 : zeros.elements<float>()[index]);
      }
    });
  }

  static constexpr size_t kLongestRun = 1024;

 private:
  int64_t axis_;
  int64_t block_;
};

struct QuantizeLinear {
  Granularity granularity;
  int64_t named_type;
  int64_t precision;
  bool saturates;

  explicit QuantizeLinear(const Node& node)
      : granularity(node),
        named_type(node.Int("output_dtype", 2)),
        precision(node.Int("precision", 0)),
        saturates(node.Int("saturate", 1) != 0) {}
  void Infer(Inputs in, Outputs out) const {
    granularity.Check(in);
    out[0].Set(
        in.Find(2) != nullptr ? in[2].dtype : DTypeNumbered(named_type != 0 ? named_type : 2),
        in[0].shape);
    if (BitSize(out[0].dtype) > 16) throw DataError("cannot quantise to {}", Name(out[0].dtype));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const DType to = out[0].dtype;
    const DType divided_in = precision != 0 ? DTypeNumbered(precision) : in[1].dtype;
    const kernels::Extremes range = RangeOf(to);
    const bool is_usual = in[0].dtype == DType::kFloat32 && !IsHalf(divided_in) &&
                          (to == DType::kInt8 || to == DType::kUint8);
    granularity.ForEachRun(threads, in, [&](size_t first, size_t count, float scale, float zero) {
      if (is_usual)
        return kernels::Quantise({in[0].as<float>() + first, count}, scale, zero, range,
                                 out[0].as<uint8_t>() + first);
      std::array<float, Granularity::kLongestRun> buffer;
      const std::span values(buffer.data(), count);
      Convert(in[0].dtype, in[0].data + first * ByteSize(in[0].dtype), count, DType::kFloat32,
              buffer.data());
      for (float& value : values) value /= scale;
      if (std::array<uint16_t, Granularity::kLongestRun> halves; IsHalf(divided_in)) {
        Convert(DType::kFloat32, buffer.data(), count, divided_in, halves.data());
        Convert(divided_in, halves.data(), count, DType::kFloat32, buffer.data());
      }
      for (float& value : values)
        value = IsFloating(to) ? value + zero
                               : std::clamp(std::rint(value) + zero, range.low, range.high);
      Convert(DType::kFloat32, buffer.data(), count, to, out[0].data + first * ByteSize(to),
              {saturates});
    });
  }
};

struct DequantizeLinear {
  Granularity granularity;
  int64_t named_type;

  explicit DequantizeLinear(const Node& node)
      : granularity(node), named_type(node.Int("output_dtype", 0)) {}
  void Infer(Inputs in, Outputs out) const {
    granularity.Check(in);
    if (in.Find(2) != nullptr) RequireSameType(in[0], in[2]);
    out[0].Set(named_type != 0 ? DTypeNumbered(named_type) : in[1].dtype, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    granularity.ForEachRun(threads, in, [&](size_t first, size_t count, float scale, float zero) {
      std::array<float, Granularity::kLongestRun> values;
      Convert(in[0].dtype, in[0].data + first * ByteSize(in[0].dtype), count, DType::kFloat32,
              values.data());
      for (size_t i = 0; i < count; ++i) values[i] = (values[i] - zero) * scale;
      Convert(DType::kFloat32, values.data(), count, out[0].dtype,
              out[0].data + first * ByteSize(out[0].dtype));
    });
  }
};

// Outputs: the uint8 values, their scale, their zero point.
struct DynamicQuantizeLinear {
  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    out[0].Set(DType::kUint8, in[0].shape);
    if (out.Find(1) != nullptr) out[1].Set(DType::kFloat32, {});
    if (out.Find(2) != nullptr) out[2].Set(DType::kUint8, {});
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const auto values = in[0].elements<const float>();
    kernels::Extremes all{0, 0};
    std::mutex mutex;
    threads.ParallelRanges(values.size(), kElementGrain, [&](size_t first, size_t end) {
      const auto [low, high] = kernels::ExtremesOf(values.subspan(first, end - first));
      const std::scoped_lock lock(mutex);
      all = {std::min(all.low, low), std::max(all.high, high)};
    });
    const kernels::Extremes range = RangeOf(DType::kUint8);
    const float scale = all.high == all.low ? 1 : (all.high - all.low) / range.high;
    const float zero = std::rint(std::fmin(-all.low / scale, range.high));
    if (out.Find(1) != nullptr) *out[1].as<float>() = scale;
    if (out.Find(2) != nullptr) *out[2].as<uint8_t>() = static_cast<uint8_t>(zero);
    threads.ParallelRanges(values.size(), kElementGrain, [&](size_t first, size_t end) {
      kernels::Quantise(values.subspan(first, end - first), scale, zero, range,
                        out[0].as<uint8_t>() + first);
    });
  }
};

}  // namespace

void AddQuantisation(Registry& registry) {
  registry.Add<Dequantize>("ingot.Dequantize");
  registry.Add<QuantizeLinear>("QuantizeLinear", {.takes_halves = true});
  registry.Add<DequantizeLinear>("DequantizeLinear", {.takes_halves = true});
  registry.Add<DynamicQuantizeLinear>("DynamicQuantizeLinear");
}

}  // namespace ingot
