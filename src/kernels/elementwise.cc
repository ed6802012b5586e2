#include "kernels/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// Highway's is valid up to 104, well past where the result overflows.
HWY_INLINE Floats Exp(Floats x) {
  return hn::IfThenElse(hn::IsNaN(x), x,
                        hn::Exp(kFloats, hn::Clamp(x, Splat(-110.0f), Splat(100.0f))));
}

template <class Function>
HWY_INLINE void Combine(Stream a, Stream b, size_t count, float* out, const Function& function) {
  const Floats first_a = Splat(*a.data);
  const Floats first_b = Splat(*b.data);
  ForEachVector(count, [&](size_t i, size_t lanes) HWY_ATTR {
    Store(function(a.repeats ? first_a : Load(a.data + i, lanes),
                   b.repeats ? first_b : Load(b.data + i, lanes)),
          out + i, lanes);
  });
}

void Calculate(Instruction instruction, Stream a, Stream b, size_t count, float* out) {
  const auto both = [&](const auto& function) HWY_ATTR { Combine(a, b, count, out, function); };
  const auto one = [&](const auto& function) HWY_ATTR {
    Combine(a, {a.data, true}, count, out, [&](Floats x, Floats) HWY_ATTR { return function(x); });
  };
  switch (instruction.opcode) {
    case Opcode::kAdd:
      return both([](Floats x, Floats y) HWY_ATTR { return x + y; });
    case Opcode::kSub:
      return both([](Floats x, Floats y) HWY_ATTR { return x - y; });
    case Opcode::kMul:
      return both([](Floats x, Floats y) HWY_ATTR { return x * y; });
    case Opcode::kDiv:
      return both([](Floats x, Floats y) HWY_ATTR { return x / y; });
    case Opcode::kMin:
      return both([](Floats x, Floats y)
                      HWY_ATTR { return hn::IfThenElse(hn::Or(x < y, hn::IsNaN(x)), x, y); });
    case Opcode::kMax:
      return both([](Floats x, Floats y)
                      HWY_ATTR { return hn::IfThenElse(hn::Or(x > y, hn::IsNaN(x)), x, y); });
    case Opcode::kLeaky:
      return both([](Floats x, Floats y)
                      HWY_ATTR { return hn::IfThenElse(x < Splat(0), x * y, x); });
    case Opcode::kNeg:
      return one([](Floats x) HWY_ATTR { return hn::Neg(x); });
    case Opcode::kAbs:
      return one([](Floats x) HWY_ATTR { return hn::Abs(x); });
    case Opcode::kSqrt:
      return one([](Floats x) HWY_ATTR { return hn::Sqrt(x); });
    case Opcode::kExp:
      return one([](Floats x) HWY_ATTR { return Exp(x); });
    case Opcode::kActivate:
      return WithActivation(instruction.activation, [&]<Activation kActivation>() HWY_ATTR {
        one([](Floats x) HWY_ATTR { return Activated<kActivation>(x); });
      });
  }
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void Calculate(Instruction instruction, Stream a, Stream b, size_t count, float* out) {
  if (count > 0) INGOT_DISPATCH(Calculate)(instruction, a, b, count, out);
}

}  // namespace ingot::kernels
#endif
