// Operators that combine the elements along axes.

#include <cmath>
#include <limits>

#include "graph/convert_one.h"
#include "graph/tensors.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

// A reducer has the total of no elements, ways to add one and to join two totals, and the result of
// a total.
struct Sum {
  template <class T>
  static T Start() {
    return 0;
  }
  static auto Add(auto total, auto x) { return total + x; }
  static auto Join(auto a, auto b) { return a + b; }
  static auto Finish(auto total, int64_t) { return total; }
};

struct Mean : Sum {
  template <class T>
  static auto Finish(T total, int64_t count) {
    return std::is_integral_v<T> && count == 0 ? 0 : total / count;
  }
};

struct L2 : Sum {
  template <class T>
  static T Add(T total, auto x) {
    return total + static_cast<T>(x) * static_cast<T>(x);
  }
  static auto Finish(auto total, int64_t) { return std::sqrt(total); }
};

struct Product : Sum {
  template <class T>
  static T Start() {
    return 1;
  }
  static auto Add(auto total, auto x) { return total * x; }
  static auto Join(auto a, auto b) { return a * b; }
};

template <bool kLargest>
struct Extreme : Sum {
  static constexpr bool kTakesBools = true;

  template <class T>
  static T Start() {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) return kLargest ? -Limits::infinity() : Limits::infinity();
    return kLargest ? Limits::lowest() : Limits::max();
  }
  template <class T>
  static T Add(T total, auto element) {
    const T x = element;
    return (kLargest ? x > total : x < total) || std::isnan(x) ? x : total;
  }
  static auto Join(auto a, auto b) { return Add(a, b); }
};

// Several running totals, which need not wait for each other.
template <class Reducer, class Total, class T>
Total TotalOf(std::span<const T> x) {
  constexpr size_t kTotals = std::is_same_v<T, float> ? 8 : 1;
  std::array<Total, kTotals> totals;
  totals.fill(Reducer::template Start<Total>());
  for (; x.size() >= kTotals; x = x.subspan(kTotals)) {
    for (size_t i = 0; i < kTotals; ++i) totals[i] = Reducer::Add(totals[i], x[i]);
  }
  for (const T element : x) totals[0] = Reducer::Add(totals[0], element);
  for (size_t i = 1; i < kTotals; ++i) totals[0] = Reducer::Join(totals[0], totals[i]);
  return totals[0];
}

template <class Reducer>
struct Reduce {
  ListArgument axes;
  bool keep_axes;
  bool none_means_none;

  explicit Reduce(const Node& node)
      : axes(node, "axes", 1),
        keep_axes(node.Int("keepdims", 1) != 0),
        none_means_none(node.Int("noop_with_empty_axes", 0) != 0) {}

  absl::InlinedVector<bool, 8> Reduced(Inputs in) const {
    const Sizes listed = axes.Ints(in).value_or(Sizes());
    auto reduced = AxisSet(listed, in[0].rank());
    if (listed.empty() && !none_means_none) std::ranges::fill(reduced, true);
    return reduced;
  }

  // The largest and the smallest of bools are those of their bytes.
  static DType Stored(DType dtype) {
    return dtype == DType::kBool && requires { Reducer::kTakesBools; } ? DType::kUint8 : dtype;
  }

  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(Stored(in[0].dtype));
    const auto reduced = Reduced(in);
    Shape shape;
    for (size_t axis = 0; axis < reduced.size(); ++axis) {
      if (!reduced[axis] || keep_axes) shape.push_back(reduced[axis] ? Dim(1) : in[0].shape[axis]);
    }
    out[0].Set(in[0].dtype, shape);
  }

  // Threads split the leading axes that are kept, so no sum is shared.
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const auto reduced = Reduced(in);
    const size_t leading = std::ranges::find(reduced, true) - reduced.begin();
    const size_t lines = in[0].count(0, leading);
    const size_t read = in[0].count() / lines;
    const size_t written = out[0].count() / lines;
    threads.ParallelRanges(lines, kElementGrain / std::max<size_t>(read, 1),
                           [&](size_t first, size_t end) {
                             Operand part{Stored(in[0].dtype),
                                          {static_cast<int64_t>(end - first)},
                                          in[0].data + first * read * ByteSize(in[0].dtype)};
                             Operand kept{part.dtype, part.shape,
                                          out[0].data + first * written * ByteSize(part.dtype)};
                             for (size_t axis = leading; axis < reduced.size(); ++axis) {
                               part.shape.push_back(in[0].shape[axis]);
                               kept.shape.push_back(reduced[axis] ? 1 : in[0].shape[axis]);
                             }
                             ReduceInto(part, kept);
                           });
    for (size_t i = 0; out[0].dtype == DType::kBool && i < out[0].count(); ++i)
      out[0].as<uint8_t>()[i] &= 1;
  }

  static void ReduceInto(const Operand& in, const Operand& kept) {
    const Sizes strides = BroadcastStrides(kept, kept.rank());
    VisitNumber(in.dtype, [&]<class T>(T) {
      // Long sums of floats would lose digits.
      using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
      thread_local std::vector<Total> totals;
      totals.assign(kept.count(), Reducer::template Start<Total>());
      ForEachStretch(CallingThread(), in.sizes(), {&strides, 1}, [&](const Stretch& stretch) {
        const std::span<const T> x(in.as<T>() + stretch.position, stretch.length);
        Total* total = totals.data() + stretch.offsets[0];
        if (stretch.steps[0] == 0) {
          *total = Reducer::Join(*total, TotalOf<Reducer, Total>(x));
        } else {
          for (size_t i = 0; i < x.size(); ++i) total[i] = Reducer::Add(total[i], x[i]);
        }
      });
      const auto count = static_cast<int64_t>(in.count() / totals.size());
      std::ranges::transform(totals, kept.as<T>(), [&](Total total) {
        return ConvertOne<T>(Reducer::Finish(total, count));
      });
    });
  }
};

// Calls visit(line, first, stride) for each line of elements along an axis.
template <class Visit>
void ForEachLine(const Operand& x, size_t axis, const Visit& visit) {
  const size_t inner = x.count(axis + 1, x.rank());
  for (size_t line = 0; line < x.count(0, axis) * inner; ++line) {
    visit(line, line / inner * inner * x.size(axis) + line % inner, inner);
  }
}

struct ArgExtreme {
  int64_t axis;
  bool keep_axis;
  bool last;
  bool largest;

  explicit ArgExtreme(const Node& node)
      : axis(node.Int("axis", 0)),
        keep_axis(node.Int("keepdims", 1) != 0),
        last(node.Int("select_last_index", 0) != 0),
        largest(node.type == "ArgMax") {}
  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    Shape shape = in[0].shape;
    auto* const along = shape.begin() + Axis(axis, shape.size());
    if (*along == 0) throw DataError("the axis is empty");
    *along = 1;
    if (!keep_axis) shape.erase(along);
    out[0].Set(DType::kInt64, shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const size_t along = Axis(axis, in[0].rank());
    VisitNumber(in[0].dtype, [&]<class T>(T) {
      ForEachLine(in[0], along, [&](size_t line, size_t first, size_t stride) {
        const T* x = in[0].as<T>() + first;
        size_t best = 0;
        for (size_t i = 1; i < in[0].size(along); ++i) {
          const T value = x[i * stride];
          const T record = x[best * stride];
          if ((largest ? value > record : value < record) || (last && value == record)) best = i;
        }
        out[0].as<int64_t>()[line] = static_cast<int64_t>(best);
      });
    });
  }
};

struct Cumulative {
  bool multiplies;
  bool exclusive;
  bool reverse;

  explicit Cumulative(const Node& node)
      : multiplies(node.type == "CumProd"),
        exclusive(node.Int("exclusive", 0) != 0),
        reverse(node.Int("reverse", 0) != 0) {}
  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    RequireOne(in[1], "the axis");
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const size_t along = Axis(IntsOf(in[1])[0], in[0].rank());
    const size_t size = in[0].size(along);
    VisitNumber(in[0].dtype, [&]<class T>(T) {
      const T* x = in[0].as<T>();
      T* y = out[0].as<T>();
      ForEachLine(in[0], along, [&](size_t, size_t first, size_t stride) {
        T total = multiplies ? 1 : 0;
        for (size_t i = 0; i < size; ++i) {
          const size_t at = first + (reverse ? size - 1 - i : i) * stride;
          const T before = std::exchange(total, multiplies ? total * x[at] : total + x[at]);
          y[at] = exclusive ? before : total;
        }
      });
    });
  }
};

}  // namespace

void AddReductions(Registry& registry) {
  registry.Add<Reduce<Sum>>("ReduceSum");
  registry.Add<Reduce<Mean>>("ReduceMean");
  registry.Add<Reduce<L2>>("ReduceL2");
  registry.Add<Reduce<Product>>("ReduceProd");
  registry.Add<Reduce<Extreme<true>>>("ReduceMax");
  registry.Add<Reduce<Extreme<false>>>("ReduceMin");
  registry.Add<ArgExtreme>("ArgMax");
  registry.Add<ArgExtreme>("ArgMin");
  registry.Add<Cumulative>("CumSum");
  registry.Add<Cumulative>("CumProd");
}

}  // namespace ingot
