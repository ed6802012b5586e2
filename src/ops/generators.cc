// Operators that make a tensor from sizes and scalars.

#include "ops/generators.h"

#include <cmath>

#include "graph/tensors.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

constexpr size_t kTermLength = 2 + 2 * std::tuple_size_v<Dim::Symbols>;

std::optional<Dim> EvaluateTerm(std::span<const int64_t> term, Inputs in) {
  std::optional<Dim> product = term[1];
  for (size_t i = 2; i < term.size() && term[i] >= 0 && product; i += 2) {
    const Operand& source = in[term[i]];
    product = Dim::Product(*product, source.shape[Axis(term[i + 1], source.rank())]);
  }
  return product ? Dim::Sum(*product, term[0]) : std::nullopt;
}

struct ReadSizes {
  Node node;
  bool is_scalar;

  explicit ReadSizes(const Node& node)
      : node(node), is_scalar(node.type == "Size" || node.Int("scalar", 0) != 0) {}
  void Infer(Inputs in, Outputs out) const {
    const std::optional<Shape> sizes = SizesRead(node, in);
    if (is_scalar && sizes) Agreed(std::ssize(*sizes), 1, "the size of a scalar and 1");
    if (!is_scalar && !sizes) throw NotKnownYet();
    out[0].Set(DType::kInt64, is_scalar ? Shape() : Shape{std::ssize(*sizes)});
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const std::optional<Shape> sizes = SizesRead(node, in);
    if (!sizes) throw DataError("a size overflows");
    std::ranges::transform(*sizes, out[0].as<int64_t>(), &Dim::value);
  }
};

struct ConstantOfShape {
  Tensor value;

  explicit ConstantOfShape(const Node& node)
      : value(node.Get<Tensor>("value", Scalar(DType::kFloat32, 0))) {
    if (value.bytes().size() != ByteSize(value.dtype())) {
      Node::RefuseAttribute("value", "must have one element");
    }
  }
  void Infer(Inputs in, Outputs out) const { out[0].Set(value.dtype(), DimsOf(in[0])); }
  void Run(Threads&, Inputs, Outputs out) const {
    VisitSize(value.bytes().size(),
              [&]<class T>(T) { std::ranges::fill(out[0].elements<T>(), value.elements<T>()[0]); });
  }
};

struct Range {
  static Dim Length(Inputs in) {
    const auto start = in[0].Number();
    const auto limit = in[1].Number();
    const auto delta = in[2].Number();
    const auto from = in[0].Ints();
    const auto to = in[1].Ints();
    const auto span = from && to ? Dim::Difference((*to)[0], (*from)[0]) : std::nullopt;
    if (start && limit && delta) {
      // A double cannot tell large integers apart.
      const double length = std::ceil((span ? span->Least() : *limit - *start) / *delta);
      if (!(std::abs(length) < 0x1p62)) throw DataError("the range has no finite length");
      return std::max<int64_t>(0, static_cast<int64_t>(length));
    }
    return span && delta == 1 && span->Least() >= 0 ? *span : Dim::Unknown();
  }

  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    for (size_t i = 0; i < 3; ++i) {
      RequireSameType(in[0], in[i]);
      RequireOne(in[i], "each input");
    }
    out[0].Set(in[0].dtype, {Length(in)});
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    VisitNumber(in[0].dtype, [&]<class T>(T) {
      const T start = *in[0].as<T>();
      const T delta = *in[2].as<T>();
      const std::span<T> values = out[0].elements<T>();
      for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<T>(i) * delta;
    });
  }
};

struct EyeLike {
  int64_t dtype;
  int64_t shift;

  explicit EyeLike(const Node& node) : dtype(node.Int("dtype", 0)), shift(node.Int("k", 0)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireRank(in[0], 2, 2);
    out[0].Set(dtype != 0 ? DTypeNumbered(dtype) : in[0].dtype, in[0].shape);
  }
  void Run(Threads&, Inputs, Outputs out) const {
    const Tensor one = Scalar(out[0].dtype, 1);
    std::fill_n(out[0].data, out[0].bytes(), std::byte());
    for (size_t row = 0; row < out[0].size(0); ++row) {
      if (const size_t column = row + shift; column < out[0].size(1))
        std::ranges::copy(one.bytes(),
                          out[0].data + (row * out[0].size(1) + column) * one.bytes().size());
    }
  }
};

}  // namespace

std::optional<Shape> SizesRead(const Node& node, Inputs in) {
  const Shape& shape = in[0].shape;
  if (node.type == "Size") {
    std::optional<Dim> count = 1;
    for (const Dim& dim : shape) count = count ? Dim::Product(*count, dim) : std::nullopt;
    return count ? std::optional(Shape{*count}) : std::nullopt;
  }
  if (node.type == "Shape") {
    const int64_t rank = std::ssize(shape);
    const auto place = [&](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t first = place(node.Int("start", 0));
    return Shape(shape.begin() + first,
                 shape.begin() + std::max(first, place(node.Int("end", rank))));
  }
  const auto* terms = node.Find<std::vector<int64_t>>("terms");
  if (terms == nullptr) Node::RefuseAttribute("terms", "is missing");
  Shape sizes;
  for (size_t i = 0; i + kTermLength <= terms->size(); i += kTermLength) {
    const std::optional<Dim> size = EvaluateTerm({&(*terms)[i], kTermLength}, in);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

void AddGenerators(Registry& registry) {
  for (const char* type : {"Shape", "Size", "ingot.Sizes"}) {
    registry.Add<ReadSizes>(type, {.reads_shapes_only = true, .takes_halves = true});
  }
  registry.Add<ConstantOfShape>("ConstantOfShape");
  registry.Add<EyeLike>("EyeLike", {.takes_halves = true});
  registry.Add<Range>("Range");
}

}  // namespace ingot
