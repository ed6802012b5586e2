// Operators that change the element type.

#include <absl/strings/numbers.h>

#include <cmath>
#include <cstring>

#include "graph/tensors.h"
#include "ops/choices.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ingot {
namespace {

void Parse(std::string_view text, DType to, std::byte* out) {
  int64_t whole = 0;
  uint64_t large = 0;
  double real = 0;
  if (IsInteger(to) && absl::SimpleAtoi(text, &whole))
    return Convert(DType::kInt64, &whole, 1, to, out);
  if (IsInteger(to) && absl::SimpleAtoi(text, &large))
    return Convert(DType::kUint64, &large, 1, to, out);
  if (!absl::SimpleAtod(text, &real)) throw DataError("{:?} is not a number", text);
  Convert(DType::kFloat64, &real, 1, to, out);
}

// With the fewest digits that read back as the same number.
std::string Print(DType from, const std::byte* in) {
  const auto as = [&]<class T>(DType dtype, T number) {
    Convert(from, in, 1, dtype, &number);
    return number;
  };
  if (from == DType::kUint64) return fmt::to_string(as(from, uint64_t()));
  if (IsInteger(from)) return fmt::to_string(as(DType::kInt64, int64_t()));
  const double real = as(DType::kFloat64, 0.0);
  if (!std::isfinite(real)) return std::isnan(real) ? "NaN" : real > 0 ? "INF" : "-INF";
  return from == DType::kFloat64 ? fmt::to_string(real) : fmt::to_string(static_cast<float>(real));
}

// CastLike takes its type from a second input.
struct Cast {
  DType given;
  Narrowing narrowing;

  explicit Cast(const Node& node)
      : given(node.type == "Cast" ? DTypeNumbered(node.Int("to")) : DType::kUnknown),
        narrowing(node.Int("saturate", 1) != 0,
                  Choice<Narrowing::Round>(node, "round_mode", {"up", "down", "nearest"})) {}
  void Infer(Inputs in, Outputs out) const {
    out[0].Set(given != DType::kUnknown ? given : in[1].dtype, in[0].shape);
    if (out[0].dtype == DType::kString && in[0].dtype != DType::kString)
      throw DataError("the type must be known before a run to cast to strings");
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const DType from = in[0].dtype;
    const DType to = out[0].dtype;
    threads.ParallelRanges(in[0].count(), kElementGrain, [&](size_t first, size_t end) {
      const std::byte* source = in[0].data + first * ByteSize(from);
      std::byte* target = out[0].data + first * ByteSize(to);
      if (from == to) {
        std::memcpy(target, source, (end - first) * ByteSize(to));
      } else if (from == DType::kString) {
        for (size_t i = first; i < end; ++i, target += ByteSize(to))
          Parse(TextOf(in[0].as<StringElement>()[i]), to, target);
      } else {
        Convert(from, source, end - first, to, target, narrowing);
      }
    });
  }
};

// What a Cast of numbers to strings becomes, since its output must own them.
struct ToStrings {
  void Infer(Inputs in, Outputs out) const { out[0].Set(DType::kString, in[0].shape); }
  std::vector<Tensor> Make(Threads&, Inputs in) const {
    if (in[0].dtype == DType::kString) return {in[0].Copy()};
    std::vector<std::string> strings;
    for (size_t at = 0; at < in[0].bytes(); at += ByteSize(in[0].dtype))
      strings.push_back(Print(in[0].dtype, in[0].data + at));
    return {Tensor::Strings(in[0].View().shape(), std::move(strings))};
  }
};

struct BitCast {
  DType to;

  explicit BitCast(const Node& node) : to(DTypeNumbered(node.Int("to"))) {}
  void Infer(Inputs in, Outputs out) const {
    if (!IsNumeric(to) || !IsNumeric(in[0].dtype) || BitSize(to) != BitSize(in[0].dtype))
      throw DataError("{} does not have the bits of {}", in[0], Name(to));
    out[0].Set(to, in[0].shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    if (to == DType::kBool)
      return Convert(DType::kUint8, in[0].data, in[0].count(), to, out[0].data);
    std::memcpy(out[0].data, in[0].data, in[0].bytes());
  }
};

}  // namespace

void AddCasts(Registry& registry) {
  registry.Add<Cast>("Cast", {.elementwise = true, .takes_halves = true});
  registry.Add<Cast>("CastLike", {.takes_halves = true});
  registry.Add<ToStrings>("ingot.ToStrings", {.takes_halves = true});
  registry.Add<BitCast>("BitCast", {.takes_halves = true});
}

}  // namespace ingot
