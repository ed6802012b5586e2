// Elementwise operators with one input.

#include <cmath>
#include <numbers>

#include "graph/tensors.h"
#include "ops/activations.h"
#include "ops/elementwise.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

using kernels::Activation;

template <class T, class Result, class Function>
void Transform(Threads& threads, const Operand& in, const Operand& out, Function function) {
  threads.ParallelRanges(in.count(), kElementGrain, [&](size_t first, size_t end) {
    std::transform(in.as<T>() + first, in.as<T>() + end, out.as<Result>() + first, function);
  });
}

struct Parameter {
  const char* name = nullptr;
  float fallback = 0;
};

// A function of a real number, and of up to two attributes.
struct Formula {
  template <class Function>
  explicit Formula(Function function, Parameter first = {}, Parameter second = {})
      : of_float(Adapt<float>(function)),
        of_double(Adapt<double>(function)),
        parameters{first, second} {}

  template <class T, class Function>
  static auto Adapt(Function) -> T (*)(T, T, T) {
    return [](T x, [[maybe_unused]] T a, [[maybe_unused]] T b) -> T {
      if constexpr (std::is_invocable_v<Function, T>) {
        return Function()(x);
      } else {
        return Function()(x, a, b);
      }
    };
  }

  float (*of_float)(float, float, float);
  double (*of_double)(double, double, double);
  std::array<Parameter, 2> parameters;
};

// On float32, a vector instruction stands in for the formula if there is one.
struct OfReal {
  Formula formula;
  std::optional<kernels::Instruction> instruction;
  std::array<float, 2> values{};

  OfReal(const Node& node, const Formula& given)
      : formula(given), instruction(InstructionNamed(StepName(node))) {
    for (size_t i = 0; i < 2; ++i) {
      const auto [name, fallback] = formula.parameters[i];
      if (name != nullptr) values[i] = node.Float(name, fallback);
    }
    if (StepName(node) == "GeluTanh") values[0] = 1;
  }
  void Infer(Inputs in, Outputs out) const {
    RequireReals(in[0].dtype);
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const auto [a, b] = values;
    if (in[0].dtype == DType::kFloat64) {
      Transform<double, double>(threads, in[0], out[0],
                                [&](double x) { return formula.of_double(x, a, b); });
    } else if (instruction) {
      float slope = a;
      Calculate(threads, *instruction, in[0],
                {DType::kFloat32, {}, reinterpret_cast<std::byte*>(&slope)}, out[0]);
    } else {
      Transform<float, float>(threads, in[0], out[0],
                              [&](float x) { return formula.of_float(x, a, b); });
    }
  }
};

template <auto kFunction>
struct OfNumber {
  std::optional<kernels::Instruction> instruction;

  explicit OfNumber(const Node& node) : instruction(InstructionNamed(node.type)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    if (instruction && in[0].dtype == DType::kFloat32)
      return Calculate(threads, *instruction, in[0], in[0], out[0]);
    VisitNumber(in[0].dtype,
                [&]<class T>(T) { Transform<T, T>(threads, in[0], out[0], kFunction); });
  }
};

// IsNaN and IsInf, of any float.
struct Test {
  bool nan, positive, negative;

  explicit Test(const Node& node)
      : nan(node.type == "IsNaN"),
        positive(!nan && node.Int("detect_positive", 1) != 0),
        negative(!nan && node.Int("detect_negative", 1) != 0) {}
  void Infer(Inputs in, Outputs out) const {
    if (!IsFloating(in[0].dtype)) throw DataError("expected floats, found {}", in[0]);
    out[0].Set(DType::kBool, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Tensor wide =
        Converted(in[0].View(), in[0].dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32);
    VisitReal(wide.dtype(), [&]<class T>(T) {
      Transform<T, bool>(threads, Operand::Of(wide), out[0], [*this](T x) {
        return std::isnan(x) ? nan : std::isinf(x) && (x > 0 ? positive : negative);
      });
    });
  }
};

struct Not {
  bool is_logical;

  explicit Not(const Node& node) : is_logical(node.type == "Not") {}
  void Infer(Inputs in, Outputs out) const {
    if (is_logical && in[0].dtype != DType::kBool)
      throw DataError("expected bool, found {}", in[0]);
    if (!is_logical) RequireWholeNumbers(in[0]);
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    std::transform(in[0].as<uint8_t>(), in[0].as<uint8_t>() + in[0].bytes(), out[0].as<uint8_t>(),
                   [logical = is_logical](uint8_t x) {
                     return logical ? uint8_t{x == 0} : static_cast<uint8_t>(~x);
                   });
  }
};

constexpr auto kAbs = [](auto x) { return x > 0 ? x : 0 - x; };
constexpr auto kNeg = [](auto x) { return -x; };
constexpr auto kRelu = []<class T>(T x) { return x <= 0 ? T{0} : x; };
constexpr auto kSign = []<class T>(T x) { return x > 0 ? T{1} : x <= 0 && x != 0 ? T(-1) : x; };

double Gelu(double x, bool by_tanh) {
  const double cubic = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x);
  return x / 2 * (by_tanh ? 1 + std::tanh(cubic) : std::erfc(-x / std::numbers::sqrt2));
}

void AddFormulas(Registry& registry) {
  const auto add = [&](const char* type, auto function, Parameter first = {},
                       Parameter second = {}) {
    registry.Add<OfReal>(type, {.elementwise = true}, Formula(function, first, second));
  };
  add("Acos", [](auto x) { return std::acos(x); });
  add("Acosh", [](auto x) { return std::acosh(x); });
  add("Asin", [](auto x) { return std::asin(x); });
  add("Asinh", [](auto x) { return std::asinh(x); });
  add("Atan", [](auto x) { return std::atan(x); });
  add("Atanh", [](auto x) { return std::atanh(x); });
  add("Ceil", [](auto x) { return std::ceil(x); });
  add("Cos", [](auto x) { return std::cos(x); });
  add("Cosh", [](auto x) { return std::cosh(x); });
  add("Erf", [](auto x) { return std::erf(x); });
  add("Exp", [](auto x) { return std::exp(x); });
  add("Floor", [](auto x) { return std::floor(x); });
  add("Log", [](auto x) { return std::log(x); });
  add("Mish", [](auto x) { return x * std::tanh(Softplus(x)); });
  add("Reciprocal", [](auto x) { return 1 / x; });
  add("Round", [](auto x) { return std::rint(x); });
  add("Sigmoid", [](auto x) { return 1 / (1 + std::exp(-x)); });
  add("Sin", [](auto x) { return std::sin(x); });
  add("Sinh", [](auto x) { return std::sinh(x); });
  add("Softplus", [](auto x) { return Softplus(x); });
  add("Softsign", [](auto x) { return x / (1 + std::abs(x)); });
  add("Sqrt", [](auto x) { return std::sqrt(x); });
  add("Tan", [](auto x) { return std::tan(x); });
  add("Tanh", [](auto x) { return std::tanh(x); });
  add("ingot.Silu", [](auto x) { return x / (1 + std::exp(-x)); });
  add("Gelu", [](auto x, auto by_tanh, auto) { return Gelu(x, by_tanh != 0); });
  add("Celu", [](auto x, auto a, auto) { return x > 0 ? x : a * std::expm1(x / a); }, {"alpha", 1});
  add("Elu", [](auto x, auto a, auto) { return x < 0 ? a * std::expm1(x) : x; }, {"alpha", 1});
  add("LeakyRelu", [](auto x, auto a, auto) { return x < 0 ? a * x : x; }, {"alpha", 0.01f});
  add("ThresholdedRelu", [](auto x, auto a, auto) { return x > a ? x : 0; }, {"alpha", 1});
  add("Selu", [](auto x, auto a, auto gamma) { return gamma * (x > 0 ? x : a * std::expm1(x)); },
      {"alpha", 1.67326319f}, {"gamma", 1.05070102f});
}

}  // namespace

Activation ActivationNamed(std::string_view name) {
  if (name == "Relu") return Activation::kRelu;
  if (name == "Relu6") return Activation::kRelu6;
  if (name == "HardSwish") return Activation::kHardSwish;
  if (name == "Gelu") return Activation::kGelu;
  if (name == "GeluTanh") return Activation::kGeluTanh;
  if (name == "ingot.Silu") return Activation::kSilu;
  if (name == "Sigmoid") return Activation::kSigmoid;
  if (name == "Tanh") return Activation::kTanh;
  return Activation::kNone;
}

void AddUnary(Registry& registry) {
  constexpr Traits kTraits{.elementwise = true};
  registry.Add<OfNumber<kAbs>>("Abs", kTraits);
  registry.Add<OfNumber<kNeg>>("Neg", kTraits);
  registry.Add<OfNumber<kRelu>>("Relu", kTraits);
  registry.Add<OfNumber<kSign>>("Sign", kTraits);
  registry.Add<Test>("IsNaN", kTraits);
  registry.Add<Test>("IsInf", kTraits);
  registry.Add<Not>("Not", kTraits);
  registry.Add<Not>("BitwiseNot", kTraits);
  AddFormulas(registry);
}

}  // namespace ingot
