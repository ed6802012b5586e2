// Operators that pick elements, or their places, by their values.

#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

// An order in which NaN is the largest, as sorting needs.
template <class T>
bool Before(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return a < b || (!std::isnan(a) && std::isnan(b));
  if constexpr (std::is_pointer_v<T>) return TextOf(a) < TextOf(b);
  if constexpr (std::is_integral_v<T>) return a < b;
}

struct TopK {
  std::optional<int64_t> listed;
  int64_t axis;
  bool largest;

  explicit TopK(const Node& node)
      : axis(node.Int("axis", -1)), largest(node.Int("largest", 1) != 0) {
    if (node.opset < 10) listed = node.Int("k");
  }
  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    if (!listed) RequireOne(in[1], "K");
    const Dim count = listed ? *listed : DimsOf(in[1])[0];
    Shape shape = in[0].shape;
    Dim& size = shape[Axis(axis, shape.size())];
    if (count.Most() < 0 || count.Least() > size.Most())
      throw DataError("cannot take {} of {}", count, size);
    size = count;
    out[0].Set(in[0].dtype, shape);
    if (out.Find(1) != nullptr) out[1].Set(DType::kInt64, shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t along = Axis(axis, in[0].rank());
    const size_t size = in[0].size(along);
    const size_t count = out[0].size(along);
    const size_t inner = in[0].count(along + 1, in[0].rank());
    VisitNumber(in[0].dtype, [&]<class T>(T) {
      threads.ParallelRanges(
          in[0].count() / size, kElementGrain / size, [&](size_t first, size_t end) {
            std::vector<std::pair<T, int64_t>> entries(size);
            for (size_t line = first; line < end; ++line) {
              const T* x = in[0].as<T>() + line / inner * inner * size + line % inner;
              for (size_t i = 0; i < size; ++i) entries[i] = {x[i * inner], i};
              std::partial_sort(entries.begin(), entries.begin() + count, entries.end(),
                                [&](auto a, auto b) {
                                  if (Before(a.first, b.first)) return !largest;
                                  return Before(b.first, a.first) ? largest : a.second < b.second;
                                });
              for (size_t i = 0, at = line / inner * inner * count + line % inner; i < count;
                   ++i, at += inner) {
                out[0].as<T>()[at] = entries[i].first;
                if (out.Find(1) != nullptr) out[1].as<int64_t>()[at] = entries[i].second;
              }
            }
          });
    });
  }
};

struct NonZero {
  void Infer(Inputs in, Outputs out) const {
    out[0].Set(DType::kInt64, {std::ssize(in[0].shape), Dim::Unknown()});
  }
  std::vector<Tensor> Make(Threads&, Inputs in) const {
    const Tensor flags = Converted(in[0].View(), DType::kBool);
    const auto set = flags.elements<uint8_t>();
    const auto count = std::ranges::count_if(set, std::identity());
    Tensor places(DType::kInt64, {std::ssize(in[0].shape), count});
    auto* column = Operand::Of(places).as<int64_t>();
    for (size_t i = 0; i < set.size(); ++i) {
      if (set[i] == 0) continue;
      for (size_t axis = in[0].rank(), rest = i; axis-- > 0; rest /= in[0].size(axis))
        column[axis * count] = static_cast<int64_t>(rest % in[0].size(axis));
      ++column;
    }
    return {places};
  }
};

// Outputs: the distinct slices, where each first is, which each of the input's is, and their
// counts.
struct Unique {
  std::optional<int64_t> axis;
  bool sorted;

  explicit Unique(const Node& node) : sorted(node.Int("sorted", 1) != 0) {
    if (const auto* given = node.Find<int64_t>("axis")) axis = *given;
  }
  void Infer(Inputs in, Outputs out) const {
    const Dim count = Dim::Unknown();
    out[0].Set(in[0].dtype, axis ? in[0].shape : Shape{0});
    out[0].shape[axis ? Axis(*axis, in[0].rank()) : 0] = count;
    for (size_t i = 1; i < 4; ++i) {
      if (out.Find(i) != nullptr) out[i].Set(DType::kInt64, {i == 2 ? Dim::Unknown() : count});
    }
  }

  // The slices, as groups of equal ones, each in the input's order.
  std::vector<std::vector<int64_t>> Groups(const Operand& x, size_t along) const {
    const size_t size = x.size(along);
    const size_t inner = x.count(along + 1, x.rank());
    std::function<bool(size_t, size_t)> before;
    const auto compare = [&]<class T>(T) {
      before = [data = x.as<T>()](size_t a, size_t b) { return Before(data[a], data[b]); };
    };
    x.dtype == DType::kString
        ? compare(StringElement())
        : VisitNumber(x.dtype == DType::kBool ? DType::kUint8 : x.dtype, compare);
    const auto slice_before = [&, count = x.count()](int64_t a, int64_t b) {
      for (size_t first = 0; first < count; first += size * inner) {
        for (size_t at = first; at < first + inner; ++at) {
          if (before(at + a * inner, at + b * inner)) return true;
          if (before(at + b * inner, at + a * inner)) return false;
        }
      }
      return false;
    };
    std::vector<int64_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, slice_before);
    std::vector<std::vector<int64_t>> groups;
    for (const int64_t index : order) {
      if (groups.empty() || slice_before(groups.back()[0], index)) groups.emplace_back();
      groups.back().push_back(index);
    }
    if (!sorted) std::ranges::sort(groups);
    return groups;
  }

  std::vector<Tensor> Make(Threads& threads, Inputs in) const {
    const Operand x{in[0].dtype, axis ? in[0].shape : Shape{Count(in[0].shape)}, in[0].data};
    const size_t along = Axis(axis.value_or(0), x.rank());
    std::vector<int64_t> firsts;
    std::vector<int64_t> counts;
    std::vector<int64_t> which(x.size(along));
    for (const std::vector<int64_t>& group : Groups(x, along)) {
      for (const int64_t index : group) which[index] = std::ssize(firsts);
      firsts.push_back(group[0]);
      counts.push_back(std::ssize(group));
    }
    const Node gather{"Gather", {}, {0}, {{"axis", axis.value_or(0)}}};
    return {Evaluate(threads, gather, std::array{x.View(), IntVector(firsts)})[0],
            IntVector(firsts), IntVector(which), IntVector(counts)};
  }
};

struct OneHot {
  int64_t axis;

  explicit OneHot(const Node& node) : axis(node.Int("axis", -1)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireOne(in[1], "the depth");
    Agreed(Count(in[2].shape), 2, "the size of the values and 2");
    Dim depth = in[1].symbolic != nullptr ? (*in[1].symbolic)[0] : Dim::Unknown();
    if (in[1].data != nullptr)
      depth = Converted(in[1].View(), DType::kInt64).elements<int64_t>()[0];
    if (depth.Most() < 0) throw DataError("the depth {} is negative", depth);
    out[0].Set(in[2].dtype, in[0].shape);
    out[0].shape.insert(out[0].shape.begin() + Axis(axis, in[0].rank() + 1), depth);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const size_t along = Axis(axis, out[0].rank());
    const int64_t depth = out[0].shape[along].value();
    const size_t inner = out[0].count(along + 1, out[0].rank());
    const Tensor indices = Converted(in[0].View(), DType::kInt64);
    VisitSize(ByteSize(out[0].dtype), [&]<class T>(T) {
      std::ranges::fill(out[0].elements<T>(), in[2].as<T>()[0]);
      for (size_t i = 0; i < in[0].count(); ++i) {
        int64_t index = indices.elements<int64_t>()[i];
        if (index < 0) index += depth;
        if (index >= 0 && index < depth)
          out[0].as<T>()[(i / inner * depth + index) * inner + i % inner] = in[2].as<T>()[1];
      }
    });
  }
};

}  // namespace

void AddSelection(Registry& registry) {
  registry.Add<TopK>("TopK");
  registry.Add<NonZero>("NonZero");
  registry.Add<Unique>("Unique");
  registry.Add<OneHot>("OneHot", {.takes_halves = true});
}

}  // namespace ingot
