// Operators that give their input another shape and move nothing.

#include <fmt/ranges.h>

#include "graph/tensors.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

struct View {
  void Run(Threads&, Inputs, Outputs) const {}
};

struct Identity : View {
  void Infer(Inputs in, Outputs out) const {
    out[0].Set(in[0].dtype, in[0].shape);
    out[0].item_dtype = in[0].item_dtype;
    out[0].item_rank = in[0].item_rank;
  }
};

struct Reshape : View {
  bool zero_copies;

  explicit Reshape(const Node& node) : zero_copies(node.Int("allowzero", 0) == 0) {}
  void Infer(Inputs in, Outputs out) const {
    const Operand& x = in[0];
    const Shape wanted = DimsOf(in[1]);
    const auto refusal = [&] {
      return DataError("cannot reshape {} to [{}]", x, fmt::join(wanted, ","));
    };
    Shape shape = wanted;
    Dim* rest = nullptr;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 0 && zero_copies) {
        if (axis >= x.rank()) throw refusal();
        shape[axis] = x.shape[axis];
      } else if (shape[axis].Most() < 0) {
        if (shape[axis] != -1 || rest != nullptr) throw refusal();
        rest = &(shape[axis] = 1);
      } else if (zero_copies && shape[axis].Least() < 0) {
        shape[axis] = Dim::Unknown();  // Such as n - 1, which may turn out to be 0 or -1.
      }
    }
    const Dim count = Count(x.shape);
    if (rest != nullptr) {
      const Dim others = Count(shape);
      const std::optional<Dim> size = Dim::Quotient(count, others);
      if (!size && count.is_concrete() && others.is_concrete()) throw refusal();
      *rest = size ? *size : Dim::Unknown();
    }
    if (Differ(count, Count(shape))) throw refusal();
    // No allocation will check these sizes, and those of an empty tensor could be anything.
    if (const auto sizes = Concrete(shape)) CheckedByteSize(DType::kUint8, *sizes);
    out[0].Set(x.dtype, shape);
  }
};

struct Flatten : View {
  int64_t axis;

  explicit Flatten(const Node& node) : axis(node.Int("axis", 1)) {}
  void Infer(Inputs in, Outputs out) const {
    const std::span<const Dim> dims = in[0].shape;
    const size_t split = axis == std::ssize(dims) ? dims.size() : Axis(axis, dims.size());
    out[0].Set(in[0].dtype, {Count(dims.first(split)), Count(dims.subspan(split))});
  }
};

struct Squeeze : View {
  ListArgument axes;

  explicit Squeeze(const Node& node) : axes(node, "axes", 1) {}
  void Infer(Inputs in, Outputs out) const {
    const Operand& x = in[0];
    const Sizes listed = axes.Ints(in).value_or(Sizes());
    if (listed.empty() && !Concrete(x.shape)) throw NotKnownYet();
    const auto named = AxisSet(listed, x.rank());
    Shape shape;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (named[axis] && Differ(x.shape[axis], 1)) {
        throw DataError("axis {} of {} is not of size 1", axis, x);
      }
      if (listed.empty() ? x.shape[axis] != 1 : !named[axis]) shape.push_back(x.shape[axis]);
    }
    out[0].Set(x.dtype, shape);
  }
};

struct Unsqueeze : View {
  ListArgument axes;

  explicit Unsqueeze(const Node& node) : axes(node, "axes", 1) {}
  void Infer(Inputs in, Outputs out) const {
    const std::optional<Sizes> listed = axes.Ints(in);
    if (!listed) throw DataError("the axes are missing");
    Shape shape;
    size_t next = 0;
    for (const bool is_new : AxisSet(*listed, in[0].rank() + listed->size())) {
      shape.push_back(is_new ? Dim(1) : in[0].shape[next++]);
    }
    out[0].Set(in[0].dtype, shape);
  }
};

}  // namespace

void AddViews(Registry& registry) {
  constexpr Traits kTraits{.copies = 1, .is_view = true};
  registry.Add<Identity>(
      "Identity", {.copies = 1, .is_view = true, .takes_containers = true, .takes_halves = true});
  registry.Add<Reshape>("Reshape", kTraits);
  registry.Add<Flatten>("Flatten", kTraits);
  registry.Add<Squeeze>("Squeeze", kTraits);
  registry.Add<Unsqueeze>("Unsqueeze", kTraits);
}

}  // namespace ingot
