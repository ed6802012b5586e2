// Elementwise operators with one input.

#include <cmath>

#include "graph/tensors.h"
#include "ops/activations.h"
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

// kFunction maps a real number to a real number, or to a bool.
template <auto kFunction>
struct OfReal {
  static constexpr bool kIsTest = std::is_same_v<decltype(kFunction(0.0)), bool>;

  void Infer(Inputs in, Outputs out) const {
    VisitReal(in[0].dtype, [](auto) {});
    out[0].Set(kIsTest ? DType::kBool : in[0].dtype, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    VisitReal(in[0].dtype, [&]<class T>(T) {
      Transform<T, std::conditional_t<kIsTest, bool, T>>(threads, in[0], out[0], kFunction);
    });
  }
};

template <auto kFunction>
struct OfNumber {
  void Infer(Inputs in, Outputs out) const {
    VisitNumber(in[0].dtype, [](auto) {});
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    VisitNumber(in[0].dtype,
                [&]<class T>(T) { Transform<T, T>(threads, in[0], out[0], kFunction); });
  }
};

struct Not {
  void Infer(Inputs in, Outputs out) const {
    if (in[0].dtype != DType::kBool) throw DataError("expected bool, found {}", in[0]);
    out[0].Set(DType::kBool, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    Transform<uint8_t, bool>(threads, in[0], out[0], [](uint8_t x) { return x == 0; });
  }
};

struct Activate {
  Activation activation;

  explicit Activate(const Node& node)
      : activation(node.Text("approximate", "none") == "tanh" ? Activation::kGeluTanh
                                                              : ActivationNamed(node.type)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    threads.ParallelRanges(in[0].count(), kElementGrain, [&](size_t first, size_t end) {
      kernels::Activate(activation, {in[0].as<float>() + first, end - first},
                        out[0].as<float>() + first);
    });
  }
};

constexpr auto kAbs = [](auto x) { return x > 0 ? x : 0 - x; };
constexpr auto kNeg = [](auto x) { return -x; };
constexpr auto kSign = []<class T>(T x) { return x > 0 ? T{1} : x <= 0 && x != 0 ? T(-1) : x; };
constexpr auto kCeil = [](auto x) { return std::ceil(x); };
constexpr auto kCos = [](auto x) { return std::cos(x); };
constexpr auto kErf = [](auto x) { return std::erf(x); };
constexpr auto kExp = [](auto x) { return std::exp(x); };
constexpr auto kFloor = [](auto x) { return std::floor(x); };
constexpr auto kIsNaN = [](auto x) { return std::isnan(x); };
constexpr auto kLog = [](auto x) { return std::log(x); };
constexpr auto kReciprocal = [](auto x) { return 1 / x; };
constexpr auto kRound = [](auto x) { return std::nearbyint(x); };
constexpr auto kSin = [](auto x) { return std::sin(x); };
constexpr auto kSqrt = [](auto x) { return std::sqrt(x); };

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
  registry.Add<OfNumber<kSign>>("Sign", kTraits);
  registry.Add<OfReal<kCeil>>("Ceil", kTraits);
  registry.Add<OfReal<kCos>>("Cos", kTraits);
  registry.Add<OfReal<kErf>>("Erf", kTraits);
  registry.Add<OfReal<kExp>>("Exp", kTraits);
  registry.Add<OfReal<kFloor>>("Floor", kTraits);
  registry.Add<OfReal<kIsNaN>>("IsNaN", kTraits);
  registry.Add<OfReal<kLog>>("Log", kTraits);
  registry.Add<OfReal<kReciprocal>>("Reciprocal", kTraits);
  registry.Add<OfReal<kRound>>("Round", kTraits);
  registry.Add<OfReal<kSin>>("Sin", kTraits);
  registry.Add<OfReal<kSqrt>>("Sqrt", kTraits);
  registry.Add<Not>("Not", kTraits);
  for (const char* type : {"Relu", "Gelu", "ingot.Silu", "Sigmoid", "Tanh"}) {
    registry.Add<Activate>(type, kTraits);
  }
}

}  // namespace ingot
