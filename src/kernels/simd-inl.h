// Vector helpers that the kernels share. Highway compiles this once per target.
#if defined(INGOT_KERNELS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_KERNELS_SIMD_INL_H
#undef INGOT_KERNELS_SIMD_INL_H
#else
#define INGOT_KERNELS_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/activation.h"
#include "kernels/dispatch.h"
#include "kernels/rounding.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<int32_t> kInts;
using Floats = hn::Vec<decltype(kFloats)>;
using Ints = hn::Vec<decltype(kInts)>;
inline constexpr size_t kLanes = hn::MaxLanes(kFloats);
// The width of the matrix tiles that go with this target.
inline constexpr size_t kTileVectors = kLanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;

inline constexpr float kLog2E = 1.44269504f;

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }

// Reads the first `count` lanes, and gives zeros for the rest.
HWY_INLINE Floats Load(const float* from, size_t count = kLanes) {
  return count >= kLanes ? hn::LoadU(kFloats, from) : hn::LoadN(kFloats, from, count);
}

HWY_INLINE void Store(Floats values, float* to, size_t count = kLanes) {
  count >= kLanes ? hn::StoreU(values, kFloats, to) : hn::StoreN(values, kFloats, to, count);
}

// Calls body(offset, lanes) over `size` elements. Only the last call can have fewer than kLanes.
template <class Body>
HWY_INLINE void ForEachVector(size_t size, const Body& body) {
  size_t offset = 0;
  for (; offset + kLanes <= size; offset += kLanes) body(offset, kLanes);
  if (offset < size) body(offset, size - offset);
}

template <class... Higher>
HWY_INLINE Floats Polynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(constant);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, Splat(constant));
  }
}

// 2^x for x in [-126, 127], within 2e-7 of its value. Adding 1.5 * 2^23 + 127 leaves the nearest
// integer, as a biased exponent, in the low bits. The minimax polynomial covers [-1/2, 1/2].
HWY_INLINE Floats Exp2InRange(Floats x) {
  const Floats magic = Splat(12582912.0f + 127.0f);
  const Floats shifted = x + magic;
  const Floats power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted)));
  return power * Polynomial(x - (shifted - magic), 1.0f, 0.693146978f, 0.24022242f, 0.0555073376f,
                            0.00967151657f, 0.00132647369f);
}

// e^x for x <= 0. Results below 2^-100 become 0, which keeps slow denormals out of later products.
HWY_INLINE Floats ExpOfNegative(Floats x) {
  const Floats exponent = x * Splat(kLog2E);
  return hn::IfThenZeroElse(exponent < Splat(-100.0f), Exp2InRange(exponent));
}

// The nearest integer to x * factor, in the low 16 bits, where adding 1.5 * 2^23 leaves it.
HWY_INLINE Ints RoundedBits(Floats x, Floats factor) {
  return hn::BitCast(kInts, hn::MulAdd(x, factor, Splat(12582912.0f)));
}

// For each lane, the step of an int16 row with that largest magnitude and sum of squares. NaN if
// the row is not finite.
HWY_INLINE Floats Int16Steps(Floats peaks, Floats squares, size_t channels) {
  const Floats norms = hn::Sqrt(squares);
  const Floats steps =
      hn::Max(peaks * Splat(1.0f / kLargestInt16), norms * Splat(1 / LargestInt16Norm(channels)));
  return hn::MulAdd(norms, Splat(0), hn::Max(steps, Splat(kSmallestStep)));
}

// Unlike Max, this keeps a NaN on every target.
HWY_INLINE Floats Relu(Floats x) { return hn::IfThenZeroElse(x < Splat(0.0f), x); }

HWY_INLINE Floats Relu6(Floats x) { return hn::IfThenElse(x > Splat(6), Splat(6), Relu(x)); }

// x * Phi(x) = relu(x) - |x| * Phi(-|x|). The polynomial is log2 Phi(-a) on [0, 6.5], fitted for
// an error of 1.3e-7 in the result; past that range the tail is below 3e-10.
HWY_INLINE Floats Gelu(Floats x) {
  const Floats a = hn::Min(hn::Abs(x), Splat(6.5f));
  const Floats tail = Exp2InRange(Polynomial(a, -1.0f, -1.15112768f, -0.459001827f, -0.0531052165f,
                                             0.0078856759f, -0.000711012591f, 2.65734659e-05f));
  return hn::NegMulAdd(a, tail, Relu(x));
}

HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats small = ExpOfNegative(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < Splat(0.0f), small, Splat(1.0f)) / (Splat(1.0f) + small);
}

// Near zero, 1 - e^-2x cancels, so the Taylor series takes over.
HWY_INLINE Floats Tanh(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats small = ExpOfNegative(a * Splat(-2.0f));
  const Floats far = hn::CopySign((Splat(1.0f) - small) / (Splat(1.0f) + small), x);
  const Floats near = x * Polynomial(x * x, 1.0f, -1.0f / 3, 2.0f / 15, -17.0f / 315, 62.0f / 2835);
  return hn::IfThenElse(a < Splat(0.25f), near, far);
}

template <Activation kActivation>
HWY_INLINE Floats Activated(Floats x) {
  switch (kActivation) {
    case Activation::kNone:
      return x;
    case Activation::kRelu:
      return Relu(x);
    case Activation::kGelu:
      return Gelu(x);
    // (1 + tanh u) / 2 is sigmoid 2u, with u = sqrt(2 / pi) * (x + 0.044715 x^3).
    case Activation::kGeluTanh:
      return x * Sigmoid(x * Polynomial(x * x, 1.59576912f, 0.0713548163f));
    case Activation::kSilu:
      return x * Sigmoid(x);
    case Activation::kSigmoid:
      return Sigmoid(x);
    case Activation::kTanh:
      return Tanh(x);
    case Activation::kRelu6:
      return Relu6(x);
    case Activation::kHardSwish:
      return x * Relu6(x + Splat(3)) * Splat(1.0f / 6);
  }
}

// Calls body.operator()<activation>(), so that its loops are compiled for that activation.
template <class Body>
HWY_INLINE void WithActivation(Activation activation, const Body& body) {
  using enum Activation;
  switch (activation) {
    case kNone:
      return body.template operator()<kNone>();
    case kRelu:
      return body.template operator()<kRelu>();
    case kGelu:
      return body.template operator()<kGelu>();
    case kGeluTanh:
      return body.template operator()<kGeluTanh>();
    case kSilu:
      return body.template operator()<kSilu>();
    case kSigmoid:
      return body.template operator()<kSigmoid>();
    case kTanh:
      return body.template operator()<kTanh>();
    case kRelu6:
      return body.template operator()<kRelu6>();
    case kHardSwish:
      return body.template operator()<kHardSwish>();
  }
}

// Where a convolution's sums go: out = activation(sum + addend) + residual.
struct Ending {
  const float* addend;    // Shaped like `out`, or null.
  const float* residual;  // The same.
  float* out;

  template <Activation kActivation>
  HWY_INLINE void Store(Floats sum, size_t at, size_t lanes) const {
    if (addend != nullptr) sum += Load(addend + at, lanes);
    sum = Activated<kActivation>(sum);
    if (residual != nullptr) sum += Load(residual + at, lanes);
    HWY_NAMESPACE::Store(sum, out + at, lanes);
  }
};

// Lane i of the result combines all lanes of vector i, in an order that is the same for every i.
template <class D, class Combine>
HWY_INLINE hn::Vec<D> ReduceEach(D tag, hn::Vec<D> (&vectors)[kLanes], const Combine& combine) {
#pragma GCC unroll 4
  for (size_t count = kLanes / 2; count > 0; count /= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) {
      vectors[i] = combine(hn::ConcatEven(tag, vectors[2 * i + 1], vectors[2 * i]),
                           hn::ConcatOdd(tag, vectors[2 * i + 1], vectors[2 * i]));
    }
  }
  return vectors[0];
}

// Transposes a square in registers: log2(kLanes) perfect shuffles of the two halves.
HWY_INLINE void TransposeSquare(Floats (&square)[kLanes]) {
#pragma GCC unroll 4
  for (size_t done = 1; done < kLanes; done *= 2) {
    Floats shuffled[kLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveWholeLower(kFloats, square[i], square[i + kLanes / 2]);
      shuffled[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, square[i], square[i + kLanes / 2]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) square[i] = shuffled[i];
  }
}

// Calls take(column, row, lanes) with the values of each column of a matrix, from `row` on, kLanes
// rows at a time. Lanes past the last row are zero.
template <class Take>
HWY_INLINE void ForEachColumnVector(const float* matrix, size_t stride, size_t rows, size_t columns,
                                    const Take& take) {
  for (size_t row = 0; row < rows; row += kLanes) {
    ForEachVector(columns, [&](size_t column, size_t lanes) HWY_ATTR {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) {
        square[i] = row + i < rows ? Load(matrix + (row + i) * stride + column, lanes) : Splat(0);
      }
      TransposeSquare(square);
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) {
        if (i < lanes) take(column + i, row, square[i]);
      }
    });
  }
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
