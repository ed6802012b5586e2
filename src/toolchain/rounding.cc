#include "toolchain/rounding.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/sizes.h"
#include "graph/operand.h"
#include "graph/tensors.h"

namespace ingot::toolchain {
namespace {

// Adding 1.5 * 2^23 leaves a float no bits for a fraction, so it rounds half to even, and in SIMD.
uint8_t RoundOne(float x, float scale, float zero, float low, float high) {
  constexpr float kShift = 0x1.8p23f;
  const float rounded = (x / scale + kShift) - kShift + zero;
  return static_cast<uint8_t>(static_cast<int>(std::min(std::max(rounded, low), high)));
}

// Calls visit(index, channel) for a tensor of [outer, channels, inner].
template <class Visit>
void ForEachElement(size_t outer, size_t channels, size_t inner, const Visit& visit) {
  for (size_t first = 0; first < outer * channels; first += channels) {
    if (inner == 1) {
      for (size_t c = 0; c < channels; ++c) visit(first + c, c);
      continue;
    }
    for (size_t c = 0; c < channels; ++c) {
      for (size_t i = 0; i < inner; ++i) visit((first + c) * inner + i, c);
    }
  }
}

// Each row of `count` values takes whole bytes, with its first value in the low bits.
Tensor PackNibbles(const Tensor& values, size_t count, std::vector<int64_t> shape) {
  Tensor packed(DType::kUint8, std::move(shape));
  std::byte* out = packed.mutable_data();
  const auto in = values.bytes();
  for (size_t row = 0; row < in.size(); row += count) {
    for (size_t i = 0; i < count; i += 2)
      *out++ = in[row + i] | (i + 1 < count ? in[row + i + 1] << 4 : std::byte());
  }
  return packed;
}

}  // namespace

Levels Levels::Of(DType dtype, bool is_symmetric, bool is_reduced) {
  const int half = 1 << (BitSize(dtype) - 1);
  const int middle = dtype == DType::kInt8 ? 0 : half;
  const auto zero = is_symmetric ? std::optional(middle) : std::nullopt;
  if (is_reduced) return {dtype, middle - half / 2, middle + half / 2, zero};
  return {dtype, middle - half + (is_symmetric ? 1 : 0), middle + half - 1, zero};
}

Step Levels::StepFor(Range range, float least_scale) const {
  const double min = std::min(range.low, 0.0f);
  const double max = std::max(range.high, 0.0f);
  auto scale = static_cast<float>(fixed_zero ? std::max(max, -min) / (high - *fixed_zero)
                                             : (max - min) / (high - low));
  scale = std::max(scale < FLT_MIN ? 1 : scale, least_scale);
  return {scale, fixed_zero.value_or(
                     std::clamp(static_cast<int>(std::nearbyint(low - min / scale)), low, high))};
}

Rounded Round(const Tensor& weights, std::optional<size_t> axis, const Levels& levels,
              std::span<const float> least_scales) {
  const Operand w = Operand::Of(weights);
  const size_t outer = axis ? w.count(0, *axis) : 1;
  const size_t channels = axis ? w.size(*axis) : 1;
  const size_t inner = w.count(axis ? *axis + 1 : 0, w.rank());
  const float* in = w.as<float>();
  std::vector<Range> ranges(channels);
  ForEachElement(outer, channels, inner, [in, range = ranges.data()](size_t i, size_t c) {
    range[c] = {std::min(range[c].low, in[i]), std::max(range[c].high, in[i])};
  });
  std::vector<float> scales;
  std::vector<float> zeros;
  for (size_t c = 0; c < channels; ++c) {
    const Step step = levels.StepFor(ranges[c], least_scales.empty() ? 0 : least_scales[c]);
    scales.push_back(step.scale);
    zeros.push_back(static_cast<float>(step.zero));
  }
  const DType dtype = levels.dtype == DType::kUint4 ? DType::kUint8 : levels.dtype;
  const Tensor values(dtype, weights.shape());
  ForEachElement(outer, channels, inner,
                 [in, out = reinterpret_cast<uint8_t*>(values.mutable_data()),
                  scale = scales.data(), zero = zeros.data(), low = static_cast<float>(levels.low),
                  high = static_cast<float>(levels.high)](size_t i, size_t c) {
                   out[i] = RoundOne(in[i], scale[c], zero[c], low, high);
                 });
  const std::vector<int64_t> shape(axis ? 1 : 0, static_cast<int64_t>(channels));
  return {values, MakeTensor<float>(shape, scales),
          Converted(MakeTensor<float>(shape, zeros), dtype)};
}

Rounded RoundBlocks(const Tensor& matrix, int64_t block, bool is_symmetric) {
  const int64_t rows = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  const int64_t blocks = DivideUp(rows, block);
  const Tensor padded(DType::kFloat32, {columns * blocks, block});
  const std::span<float> out = Operand::Of(padded).elements<float>();
  std::ranges::fill(out, 0);
  const float* in = matrix.elements<float>().data();
  for (int64_t k = 0; k < rows; ++k) {
    for (int64_t n = 0; n < columns; ++n) out[n * blocks * block + k] = *in++;
  }
  const Rounded rounded = Round(padded, 0, Levels::Of(DType::kUint4, is_symmetric));
  return {PackNibbles(rounded.values, block, {columns, blocks, block / 2}),
          MakeTensor<float>({columns, blocks}, rounded.scale.elements<float>()),
          is_symmetric
              ? Tensor()
              : PackNibbles(rounded.zero, blocks, {columns, DivideUp<int64_t>(blocks, 2)})};
}

}  // namespace ingot::toolchain
