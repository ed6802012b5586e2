#include "kernels/rows.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// The mean of term(x) over the row. Four chains of sums hide the latency of an add.
template <class Term>
HWY_INLINE float Mean(std::span<const float> row, const Term& term) {
  Floats sums[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
  size_t done = 0;
  for (; done + 4 * kLanes <= row.size(); done += 4 * kLanes) {
    for (size_t chain = 0; chain < 4; ++chain)
      sums[chain] += term(Load(&row[done + chain * kLanes]));
  }
  ForEachVector(row.size() - done, [&](size_t i, size_t lanes) HWY_ATTR {
    sums[0] += hn::IfThenElseZero(hn::FirstN(kFloats, lanes), term(Load(&row[done + i], lanes)));
  });
  const Floats sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  return hn::ReduceSum(kFloats, sum) / static_cast<float>(row.size());
}

void Normalize(const Norm& norm, std::span<const float> row, float* out) {
  const Floats mean = Splat(norm.centred ? Mean(row, [](Floats x) HWY_ATTR { return x; }) : 0);
  const float variance = Mean(row, [&](Floats x) HWY_ATTR { return (x - mean) * (x - mean); });
  const Floats inverse = Splat(1 / std::sqrt(variance + norm.epsilon));
  const float* const scale = norm.scale;
  const float* const bias = norm.bias;
  ForEachVector(row.size(), [&](size_t i, size_t lanes) HWY_ATTR {
    Floats y = (Load(&row[i], lanes) - mean) * inverse;
    if (scale != nullptr) y *= Load(scale + i, lanes);
    if (bias != nullptr) y += Load(bias + i, lanes);
    Store(y, out + i, lanes);
  });
}

void Softmax(std::span<const float> row, float* out) {
  const Floats nothing = Splat(-std::numeric_limits<float>::infinity());
  Floats largest = nothing;
  ForEachVector(row.size(), [&](size_t i, size_t lanes) HWY_ATTR {
    largest = hn::Max(largest, hn::LoadNOr(nothing, kFloats, &row[i], lanes));
  });
  largest = hn::MaxOfLanes(kFloats, largest);
  Floats sum = Splat(0);
  ForEachVector(row.size(), [&](size_t i, size_t lanes) HWY_ATTR {
    const Floats weight = ExpOfNegative(hn::LoadNOr(nothing, kFloats, &row[i], lanes) - largest);
    Store(weight, out + i, lanes);
    sum += weight;
  });
  const Floats inverse = Splat(1 / hn::ReduceSum(kFloats, sum));
  ForEachVector(row.size(), [&](size_t i, size_t lanes) HWY_ATTR {
    Store(Load(out + i, lanes) * inverse, out + i, lanes);
  });
}

struct Pairs {
  Floats first;
  Floats second;
};

// The two members of `lanes` pairs, from pair number `i` on.
HWY_INLINE Pairs LoadPairs(bool neighbours, const float* row, size_t half, size_t i, size_t lanes) {
  if (!neighbours) return {Load(row + i, lanes), Load(row + half + i, lanes)};
  const Floats low = Load(row + 2 * i, 2 * lanes);
  const Floats high =
      2 * lanes > kLanes ? Load(row + 2 * i + kLanes, 2 * lanes - kLanes) : Splat(0);
  return {hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low)};
}

void Rotate(Pairing pairing, const float* row, const float* cosines, const float* sines,
            size_t half, float* out) {
  const bool neighbours = pairing == Pairing::kNeighbours;
  const size_t gap = pairing == Pairing::kHalves ? half : 0;
  ForEachVector(half, [&](size_t i, size_t lanes) HWY_ATTR {
    const auto [x, y] = LoadPairs(neighbours, row, half, i, lanes);
    const Floats first = x * Load(cosines + i, lanes) - y * Load(sines + i, lanes);
    const Floats second = y * Load(cosines + gap + i, lanes) + x * Load(sines + gap + i, lanes);
    if (!neighbours) {
      Store(first, out + i, lanes);
      return Store(second, out + half + i, lanes);
    }
    Store(hn::InterleaveWholeLower(kFloats, first, second), out + 2 * i, 2 * lanes);
    if (2 * lanes <= kLanes) return;
    Store(hn::InterleaveWholeUpper(kFloats, first, second), out + 2 * i + kLanes,
          2 * lanes - kLanes);
  });
}

void ApplyGate(const Gate gate, const float* row, size_t half, float* out) {
  const Floats limit = Splat(gate.limit);
  // Unlike Min, this keeps a NaN on every target.
  const auto capped = [&](Floats x) HWY_ATTR { return hn::IfThenElse(x > limit, limit, x); };
  ForEachVector(half, [&](size_t i, size_t lanes) HWY_ATTR {
    const auto [raw, linear] = LoadPairs(gate.interleaved, row, half, i, lanes);
    const Floats g = capped(raw);
    const Floats u = hn::CopySignToAbs(capped(hn::Abs(linear)), linear) + Splat(gate.beta);
    Store(u * g * Sigmoid(g * Splat(gate.alpha)), out + i, lanes);
  });
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void Normalize(const Norm& norm, std::span<const float> row, float* out) {
  INGOT_DISPATCH(Normalize)(norm, row, out);
}

void Softmax(std::span<const float> row, float* out) { INGOT_DISPATCH(Softmax)(row, out); }

void Rotate(Pairing pairing, const float* row, const float* cosines, const float* sines,
            size_t half, float* out) {
  INGOT_DISPATCH(Rotate)(pairing, row, cosines, sines, half, out);
}

void ApplyGate(const Gate& gate, const float* row, size_t half, float* out) {
  INGOT_DISPATCH(ApplyGate)(gate, row, half, out);
}

}  // namespace ingot::kernels
#endif
