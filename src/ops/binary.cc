// Elementwise operators with several inputs, which broadcast.

#include <cmath>
#include <cstring>
#include <functional>

#include "graph/convert_one.h"
#include "graph/tensors.h"
#include "ops/choices.h"
#include "ops/elementwise.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

template <class A, class B, class Result, class Function>
void Combine(Threads& threads, const Operand& a, const Operand& b, const Operand& out,
             Function function) {
  const std::array strides{BroadcastStrides(a, out.rank()), BroadcastStrides(b, out.rank())};
  ForEachStretch(threads, out.sizes(), strides, [&](const Stretch& stretch) {
    const A* x = a.as<A>() + stretch.offsets[0];
    const B* y = b.as<B>() + stretch.offsets[1];
    Result* z = out.as<Result>() + stretch.position;
    const int64_t x_step = stretch.steps[0];
    const int64_t y_step = stretch.steps[1];
    for (int64_t i = 0, length = stretch.length; i < length; ++i)
      z[i] = static_cast<Result>(function(x[i * x_step], y[i * y_step]));
  });
}

void InferArithmetic(Inputs in, Outputs out) {
  RequireNumbers(in[0].dtype);
  out[0].Set(in[0].dtype, in[0].shape);
  for (size_t i = 1; i < in.size(); ++i) {
    RequireSameType(in[0], in[i]);
    out[0].shape = Broadcast(out[0].shape, in[i].shape);
  }
}

// Folds any number of inputs from the left.
template <class Function>
struct Arithmetic {
  kernels::Instruction on_floats;

  explicit Arithmetic(const Node& node) : on_floats(InstructionNamed(node.type).value()) {}
  void Infer(Inputs in, Outputs out) const { InferArithmetic(in, out); }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    if (in.size() == 1) std::copy_n(in[0].data, in[0].bytes(), out[0].data);
    for (size_t i = 1; i < in.size(); ++i) {
      const Operand& total = i == 1 ? in[0] : out[0];
      VisitNumber(in[0].dtype, [&]<class T>(T) {
        if constexpr (std::is_same_v<T, float>) {
          Calculate(threads, on_floats, total, in[i], out[0]);
        } else {
          Combine<T, T, T>(threads, total, in[i], out[0], Function());
        }
      });
    }
  }
};

struct Bitwise {
  // The first letter of And, Or, Xor, LEFT or RIGHT.
  char kind;

  explicit Bitwise(const Node& node)
      : kind(node.type != "BitShift"                        ? node.type[std::strlen("Bitwise")]
             : IsSecond(node, "direction", "LEFT", "RIGHT") ? 'R'
                                                            : 'L') {
    if (node.type == "BitShift" && !node.attributes.contains("direction"))
      Node::RefuseAttribute("direction", "is missing");
  }
  void Infer(Inputs in, Outputs out) const {
    RequireWholeNumbers(in[0]);
    RequireSameType(in[0], in[1]);
    out[0].Set(in[0].dtype, Broadcast(in[0].shape, in[1].shape));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    VisitSize(ByteSize(in[0].dtype), [&]<class T>(T) {
      Combine<T, T, T>(threads, in[0], in[1], out[0], [*this](T a, T b) -> uint64_t {
        if (kind == 'L' || kind == 'R')
          return b >= 8 * sizeof(T) ? 0 : kind == 'L' ? uint64_t{a} << b : a >> b;
        return kind == 'A' ? a & b : kind == 'O' ? a | b : a ^ b;
      });
    });
  }
};

// Bools are compared as bytes.
template <class Function>
struct Comparison {
  static DType Stored(DType dtype) { return dtype == DType::kBool ? DType::kUint8 : dtype; }

  void Infer(Inputs in, Outputs out) const {
    if (in[0].dtype != DType::kString) RequireNumbers(Stored(in[0].dtype));
    RequireSameType(in[0], in[1]);
    out[0].Set(DType::kBool, Broadcast(in[0].shape, in[1].shape));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    if (in[0].dtype == DType::kString) {
      return Combine<StringElement, StringElement, bool>(
          threads, in[0], in[1], out[0],
          [](auto a, auto b) { return Function()(TextOf(a).compare(TextOf(b)), 0); });
    }
    VisitNumber(Stored(in[0].dtype), [&]<class T>(T) {
      Combine<T, T, bool>(threads, in[0], in[1], out[0], Function());
    });
  }
};

// Integer division traps on a zero divisor, and on the most negative number over -1.
template <class T>
bool IsMinusOne(T divisor) {
  if (divisor == 0) throw RunError("integer division by zero");
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

struct Divide {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      if (IsMinusOne(b)) return static_cast<T>(-a);
    }
    return a / b;
  }
};

// Unlike std::min and std::max, these keep a NaN on either side.
struct Smaller {
  template <class T>
  T operator()(T a, T b) const {
    return a < b || std::isnan(a) ? a : b;
  }
};

struct Larger {
  template <class T>
  T operator()(T a, T b) const {
    return a > b || std::isnan(a) ? a : b;
  }
};

struct Leaky {
  template <class T>
  T operator()(T x, T slope) const {
    return x > 0 ? x : x * slope;
  }
};

struct Mod {
  bool sign_of_dividend;

  explicit Mod(const Node& node) : sign_of_dividend(node.Int("fmod", 0) != 0) {}
  void Infer(Inputs in, Outputs out) const { InferArithmetic(in, out); }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    VisitNumber(in[0].dtype, [&]<class T>(T) {
      Combine<T, T, T>(threads, in[0], in[1], out[0], [this](T a, T b) -> T {
        T rest;
        if constexpr (std::is_integral_v<T>) {
          rest = IsMinusOne(b) ? 0 : a % b;
        } else {
          rest = std::fmod(a, b);
        }
        return !sign_of_dividend && rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
      });
    });
  }
};

struct Pow {
  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    out[0].Set(in[0].dtype, Broadcast(in[0].shape, in[1].shape));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    if (in[0].dtype == DType::kFloat32 && in[1].Number() == 2)
      return Calculate(threads, {kernels::Opcode::kMul}, in[0], in[0], out[0]);
    std::vector<double> exponents(in[1].count());
    Convert(in[1].dtype, in[1].data, exponents.size(), DType::kFloat64, exponents.data());
    const Operand wide{DType::kFloat64, in[1].shape,
                       reinterpret_cast<std::byte*>(exponents.data())};
    VisitNumber(in[0].dtype, [&]<class T>(T) {
      Combine<T, double, T>(threads, in[0], wide, out[0], [](T base, double exponent) -> T {
        // A long double holds any 64-bit integer.
        using Real = std::conditional_t<std::is_integral_v<T>, long double, double>;
        return ConvertOne<T>(std::pow(static_cast<Real>(base), exponent));
      });
    });
  }
};

struct Where {
  void Infer(Inputs in, Outputs out) const {
    if (in[0].dtype != DType::kBool) throw DataError("the condition is {}, not bool", in[0]);
    RequireSameType(in[1], in[2]);
    out[0].Set(in[1].dtype, Broadcast(in[0].shape, Broadcast(in[1].shape, in[2].shape)));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t rank = out[0].rank();
    const std::array strides{BroadcastStrides(in[0], rank), BroadcastStrides(in[1], rank),
                             BroadcastStrides(in[2], rank)};
    VisitSize(ByteSize(out[0].dtype), [&]<class T>(T) {
      ForEachStretch(threads, out[0].sizes(), strides, [&](const Stretch& stretch) {
        const auto [position, length, offsets, steps] = stretch;
        const uint8_t* condition = in[0].as<uint8_t>() + offsets[0];
        const T* yes = in[1].as<T>() + offsets[1];
        const T* no = in[2].as<T>() + offsets[2];
        T* result = out[0].as<T>() + position;
        for (int64_t i = 0; i < length; ++i) {
          result[i] = condition[i * steps[0]] != 0 ? yes[i * steps[1]] : no[i * steps[2]];
        }
      });
    });
  }
};

}  // namespace

void AddBinary(Registry& registry) {
  constexpr Traits kTraits{.elementwise = true};
  registry.Add<Arithmetic<std::plus<>>>("Add", kTraits);
  registry.Add<Arithmetic<std::plus<>>>("Sum", kTraits);
  registry.Add<Arithmetic<std::minus<>>>("Sub", kTraits);
  registry.Add<Arithmetic<std::multiplies<>>>("Mul", kTraits);
  registry.Add<Arithmetic<Divide>>("Div", kTraits);
  registry.Add<Arithmetic<Smaller>>("Min", kTraits);
  registry.Add<Arithmetic<Larger>>("Max", kTraits);
  registry.Add<Arithmetic<Leaky>>("PRelu", kTraits);
  for (const char* type : {"BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitShift"})
    registry.Add<Bitwise>(type, kTraits);
  registry.Add<Mod>("Mod", kTraits);
  registry.Add<Pow>("Pow", kTraits);
  registry.Add<Comparison<std::equal_to<>>>("Equal", kTraits);
  registry.Add<Comparison<std::less<>>>("Less", kTraits);
  registry.Add<Comparison<std::less_equal<>>>("LessOrEqual", kTraits);
  registry.Add<Comparison<std::greater<>>>("Greater", kTraits);
  registry.Add<Comparison<std::greater_equal<>>>("GreaterOrEqual", kTraits);
  registry.Add<Comparison<std::logical_and<>>>("And", kTraits);
  registry.Add<Comparison<std::logical_or<>>>("Or", kTraits);
  registry.Add<Comparison<std::not_equal_to<>>>("Xor", kTraits);
  registry.Add<Where>("Where", {.elementwise = true, .copies = 0b110});
}

}  // namespace ingot
