// Conversion between all numeric element types.

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "graph/convert_one.h"
#include "graph/tensors.h"

namespace ingot {
namespace {

// A float of 8 bits or fewer. Codes of the same sign rise with their magnitude.
struct SmallFloat {
  int bits;
  int mantissa_bits;
  int bias;
  unsigned largest;  // The code of the largest finite number.
  unsigned nan;      // If it is the sign bit alone, there is no negative zero.
  bool has_infinity = false;

  unsigned sign() const { return 1U << (bits - 1); }

  float Decode(unsigned code) const {
    const unsigned magnitude = code & (sign() - 1);
    const bool is_infinite = has_infinity && magnitude == largest + 1;
    if (bits == 8 && (code == nan || (magnitude > largest && !is_infinite))) return NAN;
    const int exponent = static_cast<int>(magnitude >> mantissa_bits);
    const unsigned digits =
        magnitude % (1U << mantissa_bits) + (exponent > 0 ? 1U << mantissa_bits : 0);
    const float value = is_infinite ? INFINITY
                                    : std::ldexp(static_cast<float>(digits),
                                                 std::max(exponent, 1) - bias - mantissa_bits);
    return (code & sign()) != 0 ? -value : value;
  }

  // Rounds to the nearest, and to even at a tie.
  unsigned Encode(double value, bool saturate) const {
    const unsigned negative = std::signbit(value) ? sign() : 0;
    if (std::isnan(value)) return bits == 8 ? nan | negative : nan ^ negative;
    const double size = std::min(std::abs(value), 0x1p100);
    const int exponent = std::max(size == 0 ? -bias : std::ilogb(size), 1 - bias);
    const auto digits =
        static_cast<unsigned>(std::rint(std::ldexp(size, mantissa_bits - exponent)));
    unsigned code = ((exponent + bias - 1) << mantissa_bits) + digits;
    if (code > largest) code = saturate || bits < 8 ? largest : has_infinity ? largest + 1 : nan;
    return code == 0 && bits == 8 && nan == sign() ? 0 : code | negative;
  }
};

SmallFloat FormatOf(DType dtype) {
  if (dtype == DType::kFloat8E4M3FN) return {8, 3, 7, 0x7E, 0x7F};
  if (dtype == DType::kFloat8E4M3FNUZ) return {8, 3, 8, 0x7F, 0x80};
  if (dtype == DType::kFloat8E5M2) return {8, 2, 15, 0x7B, 0x7E, true};
  if (dtype == DType::kFloat8E5M2FNUZ) return {8, 2, 16, 0x7F, 0x80};
  return {4, 1, 1, 0x7, 0x8};
}

// float8_e8m0fnu is the exponent of a float32.
uint8_t PowerOfTwo(float value, Narrowing narrowing) {
  const uint32_t bits = std::bit_cast<uint32_t>(value) & 0x7FFFFFFFU;
  if (std::isnan(value)) return 0xFF;
  const uint32_t nudge = narrowing.power_of_two == Narrowing::Round::kUp     ? 0x7FFFFF
                         : narrowing.power_of_two == Narrowing::Round::kDown ? 0
                                                                             : 0x400000;
  return std::min((bits + nudge) >> 23, narrowing.saturate ? 0xFEU : 0xFFU);
}

// Rounds to the nearest, and to even at a tie.
uint16_t BFloat16Bits(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  return (std::isnan(value) ? wide | 0x400000U : wide + 0x7FFFU + (wide >> 16 & 1U)) >> 16;
}

// Scaling by 2^112 moves the exponent's bias, subnormals included.
float FromFloat16(uint16_t bits) {
  const uint32_t shifted = (bits & 0x7FFFU) << 13;
  const float size = shifted >= 0x0F800000U ? std::bit_cast<float>(shifted | 0x7F800000U)
                                            : std::bit_cast<float>(shifted) * 0x1p112f;
  return (bits & 0x8000U) != 0 ? -size : size;
}

// Whether C++ computes in this type.
bool IsNative(DType dtype) {
  return dtype != DType::kBool && BitSize(dtype) >= (IsFloating(dtype) ? 32 : 8);
}

template <class From, class To, class Function>
void Map(const void* in, size_t count, To* out, Function function) {
  const auto* first = static_cast<const From*>(in);
  std::transform(first, first + count, out, function);
}

// A float32 holds every number of the other types.
void Decode(DType from, const void* in, size_t count, float* out) {
  if (from == DType::kFloat16) return Map<uint16_t>(in, count, out, FromFloat16);
  if (from == DType::kBFloat16)
    return Map<uint16_t>(in, count, out, [](uint32_t x) { return std::bit_cast<float>(x << 16); });
  if (from == DType::kBool) return Map<uint8_t>(in, count, out, [](uint8_t x) { return x != 0; });
  if (from == DType::kFloat8E8M0) {
    return Map<uint8_t>(in, count, out,
                        [](int x) { return x == 0xFF ? NAN : std::ldexp(1.0f, x - 127); });
  }
  if (IsFloating(from)) {
    return Map<uint8_t>(in, count, out,
                        [format = FormatOf(from)](uint8_t x) { return format.Decode(x); });
  }
  const int mask = (1 << BitSize(from)) - 1;
  const int sign = from == DType::kInt4 || from == DType::kInt2 ? mask / 2 + 1 : 0;
  Map<uint8_t>(in, count, out,
               [=](int x) { return static_cast<float>(((x & mask) ^ sign) - sign); });
}

void Encode(const double* in, size_t count, DType to, void* out, Narrowing narrowing) {
  auto* const halves = static_cast<uint16_t*>(out);
  auto* const bytes = static_cast<uint8_t*>(out);
  if (to == DType::kFloat16) {
    return Map<double>(in, count, halves,
                       [](double x) { return std::bit_cast<uint16_t>(static_cast<_Float16>(x)); });
  }
  if (to == DType::kBFloat16) return Map<double>(in, count, halves, BFloat16Bits);
  if (to == DType::kBool) return Map<double>(in, count, bytes, [](double x) { return x != 0; });
  if (to == DType::kFloat8E8M0) {
    return Map<double>(in, count, bytes,
                       [&](double x) { return PowerOfTwo(static_cast<float>(x), narrowing); });
  }
  if (IsFloating(to)) {
    return Map<double>(in, count, bytes, [&, format = FormatOf(to)](double x) {
      return format.Encode(x, narrowing.saturate);
    });
  }
  Map<double>(in, count, bytes,
              [mask = (1 << BitSize(to)) - 1](double x) { return ConvertOne<int64_t>(x) & mask; });
}

}  // namespace

void Convert(DType from, const void* in, size_t count, DType to, void* out, Narrowing narrowing) {
  if (!IsNumeric(from) || !IsNumeric(to))
    throw DataError("cannot convert {} to {}", Name(from), Name(to));
  if (IsNative(from) && IsNative(to)) {
    return VisitNumber(from, [&]<class From>(From) {
      VisitNumber(to, [&]<class To>(To) {
        Map<From>(in, count, static_cast<To*>(out), [](From x) { return ConvertOne<To>(x); });
      });
    });
  }
  constexpr size_t kBlock = 256;
  for (size_t done = 0; done < count; done += kBlock) {
    const size_t size = std::min(kBlock, count - done);
    const void* source = static_cast<const std::byte*>(in) + done * ByteSize(from);
    void* target = static_cast<std::byte*>(out) + done * ByteSize(to);
    if (IsNative(from)) {
      std::array<double, kBlock> wide;
      Convert(from, source, size, DType::kFloat64, wide.data());
      Encode(wide.data(), size, to, target, narrowing);
    } else {
      std::array<float, kBlock> wide;
      Decode(from, source, size, wide.data());
      Convert(DType::kFloat32, wide.data(), size, to, target, narrowing);
    }
  }
}

}  // namespace ingot
