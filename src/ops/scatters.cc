// Operators that write updates into a copy of a tensor, at places that indices name.

#include <cmath>
#include <cstring>

#include "graph/tensors.h"
#include "ops/choices.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

// How an update meets what is already there.
class Merger {
 public:
  explicit Merger(const Node& node)
      : kind_(Choice<Kind>(node, "reduction", {"none", "add", "mul", "max", "min"})) {}

  void Infer(Inputs in, Outputs out) const {
    RequireIndices(in[1]);
    RequireSameType(in[0], in[2]);
    if (kind_ != kNone) RequireNumbers(in[0].dtype);
    out[0].Set(in[0].dtype, in[0].shape);
  }

  // Merges `count` updates from the element `from` on into the output from the element `to` on.
  void Merge(const Operand& updates, size_t from, size_t count, const Operand& out,
             size_t to) const {
    const size_t unit = ByteSize(out.dtype);
    if (kind_ == kNone)
      return void(std::memcpy(out.data + to * unit, updates.data + from * unit, count * unit));
    VisitNumber(out.dtype, [&]<class T>(T) {
      T* target = out.as<T>() + to;
      std::transform(target, target + count, updates.as<T>() + from, target, [&](T a, T b) -> T {
        if (kind_ == kAdd) return a + b;
        if (kind_ == kMul) return a * b;
        return (kind_ == kMax ? b > a : b < a) || std::isnan(b) ? b : a;
      });
    });
  }

 private:
  enum Kind { kNone, kAdd, kMul, kMax, kMin };

  Kind kind_;
};

struct ScatterElements {
  Merger merger;
  int64_t axis;

  explicit ScatterElements(const Node& node) : merger(node), axis(node.Int("axis", 0)) {}
  void Infer(Inputs in, Outputs out) const {
    merger.Infer(in, out);
    const size_t along = Axis(axis, in[0].rank());
    for (size_t i = 1; i < 3; ++i) RequireRank(in[i], in[0].rank(), in[0].rank());
    for (size_t a = 0; a < in[0].rank(); ++a) {
      Agreed(in[1].shape[a], in[2].shape[a], "the sizes of the indices and the updates");
      if (a != along && in[1].shape[a].Least() > in[0].shape[a].Most())
        throw DataError("the indices {} are larger than the data {}", in[1], in[0]);
    }
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    std::memcpy(out[0].data, in[0].data, in[0].bytes());
    const size_t along = Axis(axis, in[0].rank());
    Sizes strides = DenseStrides(in[0].sizes());
    const int64_t stride = std::exchange(strides[along], 0);
    ForEachStretch(CallingThread(), in[1].sizes(), {&strides, 1}, [&](const Stretch& stretch) {
      for (int64_t i = 0; i < stretch.length; ++i) {
        const size_t index = IndexAt(in[1], stretch.position + i, in[0].size(along));
        merger.Merge(in[2], stretch.position + i, 1, out[0],
                     stretch.offsets[0] + i * stretch.steps[0] + index * stride);
      }
    });
  }
};

struct ScatterND {
  Merger merger;

  explicit ScatterND(const Node& node) : merger(node) {}
  void Infer(Inputs in, Outputs out) const {
    merger.Infer(in, out);
    RequireRank(in[1], 1);
    if (!in[1].shape.back().is_concrete()) return;
    const size_t depth = in[1].size(in[1].rank() - 1);
    RequireRank(in[0], depth);
    Shape shape(in[1].shape.begin(), in[1].shape.end() - 1);
    shape.insert(shape.end(), in[0].shape.begin() + depth, in[0].shape.end());
    Agreed(Count(in[2].shape), Count(shape), "the numbers of updates and of places");
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    std::memcpy(out[0].data, in[0].data, in[0].bytes());
    const size_t depth = in[1].size(in[1].rank() - 1);
    const size_t inner = in[0].count(depth, in[0].rank());
    for (size_t pick = 0, picks = in[1].count(0, in[1].rank() - 1); pick < picks; ++pick) {
      size_t row = 0;
      for (size_t d = 0; d < depth; ++d)
        row = row * in[0].size(d) + IndexAt(in[1], pick * depth + d, in[0].size(d));
      merger.Merge(in[2], pick * inner, inner, out[0], row * inner);
    }
  }
};

// Writes into a cache along one axis, from a first place for each item of the batch.
struct TensorScatter {
  int64_t axis;
  bool circular;

  explicit TensorScatter(const Node& node)
      : axis(node.Int("axis", -2)), circular(IsSecond(node, "mode", "linear", "circular")) {}
  void Infer(Inputs in, Outputs out) const {
    RequireSameType(in[0], in[1]);
    RequireRank(in[1], in[0].rank(), in[0].rank());
    const size_t along = Axis(axis, in[0].rank());
    if (along == 0) Node::RefuseAttribute("axis", "must not be the batch's");
    for (size_t a = 0; a < in[0].rank(); ++a) {
      if (a != along)
        Agreed(in[0].shape[a], in[1].shape[a], "the sizes of the cache and the update");
    }
    if (in.Find(2) != nullptr) Agreed(Count(in[2].shape), in[0].shape[0], "the batch sizes");
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    std::memcpy(out[0].data, in[0].data, in[0].bytes());
    const size_t along = Axis(axis, in[0].rank());
    const size_t size = in[0].size(along);
    const size_t written = in[1].size(along);
    const size_t bytes = in[0].count(along + 1, in[0].rank()) * ByteSize(in[0].dtype);
    const Sizes firsts = in.Find(2) != nullptr ? ElementsOf(in[2]) : Sizes(in[0].size(0));
    for (size_t line = 0; line < in[0].count(0, along); ++line) {
      const int64_t first = firsts[line / in[0].count(1, along)];
      if (first < 0 || (!circular && first + written > size))
        throw DataError("{} places from {} on are outside a cache of {}", written, first, size);
      for (size_t i = 0; i < written; ++i) {
        std::memcpy(out[0].data + (line * size + (first + i) % size) * bytes,
                    in[1].data + (line * written + i) * bytes, bytes);
      }
    }
  }
};

}  // namespace

void AddScatters(Registry& registry) {
  registry.Add<ScatterElements>("Scatter");
  registry.Add<ScatterElements>("ScatterElements");
  registry.Add<ScatterND>("ScatterND");
  registry.Add<TensorScatter>("TensorScatter", {.takes_halves = true});
}

}  // namespace ingot
