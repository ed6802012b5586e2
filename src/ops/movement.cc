// Operators that copy elements in a regular pattern.

#include "ops/movement.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/sizes.h"
#include "graph/tensors.h"
#include "kernels/transpose.h"
#include "ops/choices.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

struct Transpose {
  std::optional<std::vector<int64_t>> order;

  explicit Transpose(const Node& node) : order(node.Ints("perm")) {}
  void Infer(Inputs in, Outputs out) const {
    Shape shape;
    for (const int64_t axis : Permutation(order, in[0].rank())) shape.push_back(in[0].shape[axis]);
    out[0].Set(in[0].dtype, shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Sizes axes = Permutation(order, in[0].rank());
    // Swapping two trailing runs of axes, as between an image's layouts, has a kernel of its own.
    const auto rest = std::ranges::is_sorted_until(axes);
    if (ByteSize(in[0].dtype) == 4 && rest != axes.end() && std::is_sorted(rest, axes.end()) &&
        axes[*rest] == axes.back() + 1 && axes.back() - *rest + 1 == axes.end() - rest) {
      return kernels::TransposeMatrices(threads, in[0].as<float>(), in[0].count(0, *rest),
                                        in[0].count(*rest, axes[*rest]),
                                        in[0].count(axes[*rest], axes.size()), out[0].as<float>());
    }
    const Sizes dense = DenseStrides(in[0].sizes());
    Sizes strides;
    for (const int64_t axis : axes) strides.push_back(dense[axis]);
    CopyStrided(threads, ByteSize(in[0].dtype), out[0].sizes(), in[0].data, strides, out[0].data);
  }
};

void RequireNotNegative(const Shape& dims) {
  for (const Dim& dim : dims) {
    if (dim.Most() < 0) throw DataError("the size {} is negative", dim);
  }
}

struct Expand {
  void Infer(Inputs in, Outputs out) const {
    const Shape wanted = DimsOf(in[1]);
    RequireNotNegative(wanted);
    out[0].Set(in[0].dtype, Broadcast(in[0].shape, wanted));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    CopyStrided(threads, ByteSize(in[0].dtype), out[0].sizes(), in[0].data,
                BroadcastStrides(in[0], out[0].rank()), out[0].data);
  }
};

struct Tile {
  void Infer(Inputs in, Outputs out) const {
    Shape shape = DimsOf(in[1]);
    RequireNotNegative(shape);
    RequireRank(in[0], shape.size(), shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = shape[axis] * in[0].shape[axis];
    out[0].Set(in[0].dtype, shape);
  }
  // Each axis is walked as two: the repeat, which stands still in the input, and the axis itself.
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Sizes repeats = IntsOf(in[1]);
    const Sizes dense = DenseStrides(in[0].sizes());
    Sizes sizes;
    Sizes strides;
    for (size_t axis = 0; axis < repeats.size(); ++axis) {
      sizes.insert(sizes.end(), {repeats[axis], in[0].shape[axis].value()});
      strides.insert(strides.end(), {0, dense[axis]});
    }
    CopyStrided(threads, ByteSize(in[0].dtype), sizes, in[0].data, strides, out[0].data);
  }
};

struct Slice {
  struct Cut {
    Dim first;
    Dim size;
    int64_t step;
  };

  ListArgument starts, ends, axes, steps;

  explicit Slice(const Node& node)
      : starts(node, "starts", 1),
        ends(node, "ends", 2),
        axes(node, "axes", 3),
        steps(node, "steps", 4) {}

  static Cut ConcreteCut(int64_t size, int64_t start, int64_t end, int64_t step) {
    if (size == 0) return {0, 0, 1};
    step = std::clamp(step, -size, size);
    const int64_t last = step > 0 ? size : size - 1;
    start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, last);
    end = std::clamp<int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
    const int64_t span = std::max<int64_t>(0, step > 0 ? end - start : start - end);
    return {start, DivideUp(span, std::abs(step)), step};
  }

  // Where an index falls on an axis, if that can be proved. Exporters write "to the end" as the
  // largest int32 or int64.
  static std::optional<Dim> Place(const Dim& size, const Dim& index) {
    if (index.Least() >= INT32_MAX || ProvablyAtMost(size, index)) return size;
    const std::optional<Dim> place = index.Most() < 0 ? Dim::Sum(size, index) : index;
    if (place && place->Least() >= 0 && ProvablyAtMost(*place, size)) return place;
    return std::nullopt;
  }

  static Cut CutOf(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
    if (step == 0) throw DataError("a step is 0");
    if (size.is_concrete() && start.is_concrete() && end.is_concrete()) {
      return ConcreteCut(size.value(), start.value(), end.value(), step);
    }
    const auto from = Place(size, start);
    const auto to = Place(size, end);
    if (!to && start == 0 && step == 1 && size.is_concrete() && size != 0)
      return {0, Dim::Capped(end), 1};
    const auto span = from && to && step == 1 ? Dim::Difference(*to, *from) : std::nullopt;
    return {start, span && span->Least() >= 0 ? *span : Dim::Unknown(), step};
  }

  absl::InlinedVector<Cut, 4> Cuts(Inputs in) const {
    const Shape from = starts.Dims(in).value_or(Shape());
    const Shape to = ends.Dims(in).value_or(Shape());
    Sizes leading(from.size());
    std::iota(leading.begin(), leading.end(), 0);
    const Sizes which = axes.Ints(in).value_or(leading);
    const Sizes by = steps.Ints(in).value_or(Sizes(from.size(), 1));
    if (to.size() != from.size() || which.size() != from.size() || by.size() != from.size()) {
      throw DataError("starts, ends, axes and steps have different lengths");
    }
    AxisSet(which, in[0].rank());
    absl::InlinedVector<Cut, 4> cuts;
    for (const Dim& size : in[0].shape) cuts.push_back({0, size, 1});
    for (size_t i = 0; i < from.size(); ++i) {
      const size_t axis = Axis(which[i], in[0].rank());
      cuts[axis] = CutOf(in[0].shape[axis], from[i], to[i], by[i]);
    }
    return cuts;
  }

  void Infer(Inputs in, Outputs out) const {
    Shape shape;
    for (const Cut& cut : Cuts(in)) shape.push_back(cut.size);
    out[0].Set(in[0].dtype, shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t element = ByteSize(in[0].dtype);
    const auto cuts = Cuts(in);
    Sizes strides = DenseStrides(in[0].sizes());
    int64_t offset = 0;
    for (size_t axis = 0; axis < cuts.size(); ++axis) {
      offset += cuts[axis].first.value() * strides[axis];
      strides[axis] *= cuts[axis].step;
    }
    CopyStrided(threads, element, out[0].sizes(), in[0].data + offset * element, strides,
                out[0].data);
  }
};

struct Concat {
  int64_t axis;

  explicit Concat(const Node& node)
      : axis(node.opset < 4 ? node.Int("axis", 1) : node.Int("axis")) {}
  void Infer(Inputs in, Outputs out) const {
    Shape shape = in[0].shape;
    const size_t joined = Axis(axis, shape.size());
    for (size_t i = 1; i < in.size(); ++i) {
      RequireSameType(in[0], in[i]);
      RequireRank(in[i], shape.size(), shape.size());
      for (size_t a = 0; a < shape.size(); ++a) {
        shape[a] = a == joined ? shape[a] + in[i].shape[a]
                               : Agreed(shape[a], in[i].shape[a], "the sizes of the other axes");
      }
    }
    out[0].Set(in[0].dtype, shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t outer = out[0].count(0, Axis(axis, out[0].rank()));
    const size_t stride = out[0].bytes() / outer;
    threads.ParallelRanges(outer, kElementGrain * sizeof(float) / stride,
                           [&](size_t first, size_t end) {
                             std::byte* column = out[0].data;
                             for (size_t i = 0; i < in.size(); ++i) {
                               const size_t part = in[i].bytes() / outer;
                               for (size_t row = first; row < end; ++row)
                                 std::copy_n(in[i].data + row * part, part, column + row * stride);
                               column += part;
                             }
                           });
  }
};

struct Split {
  int64_t axis;
  ListArgument sizes;

  explicit Split(const Node& node) : axis(node.Int("axis", 0)), sizes(node, "split", 1) {}
  void Infer(Inputs in, Outputs out) const {
    const size_t cut = Axis(axis, in[0].rank());
    const Dim whole = in[0].shape[cut];
    Shape parts = sizes.Dims(in).value_or(Shape());
    // Equal parts, of which the last may be shorter.
    for (int64_t i = 0, count = parts.empty() ? std::ssize(out) : 0; i < count; ++i) {
      const int64_t each = DivideUp(whole.value(), count);
      parts.push_back(whole.is_concrete() ? std::clamp<int64_t>(whole.value() - i * each, 0, each)
                                          : Dim::Unknown());
    }
    RequireNotNegative(parts);
    Agreed(std::ssize(parts), std::ssize(out), "the numbers of parts and of outputs");
    Agreed(std::accumulate(parts.begin(), parts.end(), Dim()), whole, "the parts and the whole");
    for (size_t i = 0; i < out.size(); ++i) {
      out[i].Set(in[0].dtype, in[0].shape);
      out[i].shape[cut] = parts[i];
    }
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t cut = Axis(axis, in[0].rank());
    const size_t element = ByteSize(in[0].dtype);
    const Sizes strides = DenseStrides(in[0].sizes());
    const std::byte* from = in[0].data;
    for (size_t i = 0; i < out.size(); ++i) {
      CopyStrided(threads, element, out[i].sizes(), from, strides, out[i].data);
      from += out[i].size(cut) * strides[cut] * element;
    }
  }
};

struct Pad {
  enum class Mode { kConstant, kEdge, kReflect, kWrap };

  ListArgument amounts;
  ListArgument axes;
  Mode mode;
  float attribute_value;

  explicit Pad(const Node& node)
      : amounts(node, node.opset < 2 ? "paddings" : "pads", 1),
        axes(node, "axes", 3),
        mode(Choice<Mode>(node, "mode", {"constant", "edge", "reflect", "wrap"})),
        attribute_value(node.Float("value", 0)) {}

  // What each axis gains at its start and at its end; a negative amount cuts.
  std::vector<std::pair<Dim, Dim>> Margins(Inputs in) const {
    Sizes all(in[0].rank());
    std::iota(all.begin(), all.end(), 0);
    const Sizes which = axes.Ints(in).value_or(all);
    const Shape listed = amounts.Dims(in).value_or(Shape());
    if (listed.size() != 2 * which.size()) throw DataError("pads needs two numbers for each axis");
    std::vector<std::pair<Dim, Dim>> margins(all.size());
    for (size_t i = 0; i < which.size(); ++i) {
      margins[Axis(which[i], all.size())] = {listed[i], listed[which.size() + i]};
    }
    return margins;
  }

  // The index that stands for `index`; negative for the constant.
  int64_t Source(int64_t index, int64_t size) const {
    if (index >= 0 && index < size) return index;
    if (mode == Mode::kConstant || size == 0) return -1;
    if (mode == Mode::kEdge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t period = mode == Mode::kWrap ? size : 2 * size - 2;
    const int64_t place = (index % period + period) % period;
    return place < size ? place : period - place;
  }

  void Infer(Inputs in, Outputs out) const {
    if (const Operand* value = in.Find(2)) {
      RequireSameType(in[0], *value);
      RequireOne(*value, "the constant");
    }
    Shape shape;
    for (const auto& [before, after] : Margins(in))
      shape.push_back(in[0].shape[shape.size()] + before + after);
    RequireNotNegative(shape);
    out[0].Set(in[0].dtype, shape);
  }
  // Row by row: the part that lies within the input is one copy.
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand& x = in[0];
    const Operand& y = out[0];
    if (x.rank() == 0) return void(std::copy_n(x.data, x.bytes(), y.data));
    const auto margins = Margins(in);
    const Sizes strides = DenseStrides(x.sizes());
    const size_t last = x.rank() - 1;
    const int64_t width = y.shape[last].value();
    const int64_t size = x.shape[last].value();
    const int64_t before = margins[last].first.value();
    const int64_t begin = std::clamp<int64_t>(before, 0, width);
    const int64_t end = std::clamp<int64_t>(before + size, begin, width);
    VisitSize(ByteSize(x.dtype), [&]<class T>(T) {
      T constant = in.Find(2) != nullptr ? *in[2].as<T>() : 0;
      if (attribute_value != 0) Convert(DType::kFloat32, &attribute_value, 1, x.dtype, &constant);
      threads.ParallelRanges(
          y.count() / width, kElementGrain / width, [&](size_t first, size_t stop) {
            for (size_t row = first; row < stop; ++row) {
              const T* from = x.as<T>();
              for (size_t axis = last, rest = row; axis-- > 0 && from != nullptr;
                   rest /= y.size(axis)) {
                const int64_t source =
                    Source(static_cast<int64_t>(rest % y.size(axis)) - margins[axis].first.value(),
                           x.shape[axis].value());
                from = source < 0 ? nullptr : from + source * strides[axis];
              }
              T* to = y.as<T>() + row * width;
              std::fill_n(to, width, constant);
              if (from == nullptr) continue;
              if (begin < end) std::copy_n(from + begin - before, end - begin, to + begin);
              for (int64_t i = 0; i < width && size > 0 && mode != Mode::kConstant; ++i) {
                if (i < begin || i >= end) to[i] = from[Source(i - before, size)];
              }
            }
          });
    });
  }
};

struct Trilu {
  bool upper;

  explicit Trilu(const Node& node) : upper(node.Int("upper", 1) != 0) {}
  void Infer(Inputs in, Outputs out) const {
    RequireRank(in[0], 2);
    if (in.Find(1) != nullptr) RequireOne(in[1], "k");
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const auto element = static_cast<int64_t>(ByteSize(in[0].dtype));
    const int64_t rows = in[0].shape[in[0].rank() - 2].value();
    const int64_t columns = in[0].shape.back().value();
    const int64_t shift = in.Find(1) != nullptr ? std::clamp(IntsOf(in[1])[0], -rows, columns) : 0;
    std::memset(out[0].data, 0, out[0].bytes());
    for (int64_t row = 0; row < static_cast<int64_t>(in[0].count()) / columns; ++row) {
      const int64_t diagonal = row % rows + shift;
      const int64_t first = upper ? std::clamp<int64_t>(diagonal, 0, columns) : 0;
      const int64_t end = upper ? columns : std::clamp<int64_t>(diagonal + 1, 0, columns);
      const int64_t at = (row * columns + first) * element;
      std::copy_n(in[0].data + at, (end - first) * element, out[0].data + at);
    }
  }
};

}  // namespace

Sizes Permutation(const std::optional<std::vector<int64_t>>& given, size_t rank) {
  Sizes order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (!given) return order;
  if (!std::ranges::is_permutation(*given, order)) {
    throw DataError("perm is not an order of {} axes", rank);
  }
  return {given->begin(), given->end()};
}

void AddMovement(Registry& registry) {
  registry.Add<Transpose>("Transpose", {.copies = 1});
  registry.Add<Expand>("Expand", {.copies = 1});
  registry.Add<Tile>("Tile", {.copies = 1});
  registry.Add<Slice>("Slice", {.copies = 1});
  registry.Add<Split>("Split", {.copies = 1});
  registry.Add<Concat>("Concat", {.copies = Traits::kEvery});
  registry.Add<Pad>("Pad");
  registry.Add<Trilu>("Trilu");
}

}  // namespace ingot
