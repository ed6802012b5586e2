// Operators that reduce each window of each channel to one number.

#include <cmath>
#include <limits>

#include "graph/tensors.h"
#include "kernels/channelwise.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"
#include "ops/windows.h"

namespace ingot {
namespace {

using kernels::WindowAxes;
using kernels::WindowAxis;
using kernels::WindowWalk;

// Without a "kernel_shape", the window is the whole image.
struct PoolBase {
  WindowSettings windows;
  std::optional<Sizes> taps;
  bool channels_last;

  explicit PoolBase(const Node& node, bool transposed = false)
      : windows(node, transposed), channels_last(node.type.starts_with("ingot.")) {
    if (const auto shape = node.Ints("kernel_shape")) taps.emplace(shape->begin(), shape->end());
    if (!taps && !channels_last && !node.type.starts_with("Global"))
      Node::RefuseAttribute("kernel_shape", "is missing");
  }

  void InferImages(Inputs in, Outputs out) const {
    ImageShape shape = ImageShape::Of(in[0], channels_last);
    shape.space = taps ? windows.Steps(shape.space, *taps) : Shape(shape.space.size(), 1);
    out[0].Set(in[0].dtype, shape.Joined(channels_last));
  }

  WindowAxes AxesOf(const Operand& x) const {
    const Shape space = ImageShape::Of(x, channels_last).space;
    if (taps) return windows.Axes(space, *taps);
    const int64_t count = Count(space).value();
    return {{.taps = count, .size = count, .steps = 1}};
  }

  // Each channel counts as an image of its own.
  void ForEachWindow(Threads& threads, const Operand& x, size_t count,
                     absl::FunctionRef<void(size_t, const WindowWalk&)> visit) const {
    const WindowAxes axes = AxesOf(x);
    const size_t grain = kElementGrain / (Total(axes, &WindowAxis::taps) + 1);
    threads.ParallelRanges(count, grain, [&](size_t first, size_t end) {
      WindowWalk walk(axes, first);
      for (size_t position = first; position < end; ++position, walk.Next()) visit(position, walk);
    });
  }
};

struct FloatPool : PoolBase {
  using PoolBase::PoolBase;

  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    InferImages(in, out);
  }
};

struct MaxPool : PoolBase {
  bool is_column_major;

  explicit MaxPool(const Node& node)
      : PoolBase(node), is_column_major(node.Int("storage_order", 0) != 0) {}

  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    InferImages(in, out);
    if (Operand* indices = out.Find(1)) indices->Set(DType::kInt64, out[0].shape);
  }

  int64_t IndexOf(const Operand& x, int64_t place) const {
    if (!is_column_major || place < 0) return place;
    int64_t within = 0;
    for (size_t axis = x.rank(); axis-- > 2; place /= x.shape[axis].value())
      within = within * x.shape[axis].value() + place % x.shape[axis].value();
    return place * static_cast<int64_t>(x.count(2, x.rank())) + within;
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand* indices = out.Find(1);
    VisitNumber(in[0].dtype, [&]<class T>(T) {
      using Limits = std::numeric_limits<T>;
      const T* const x = in[0].as<T>();
      ForEachWindow(threads, in[0], out[0].count(), [&](size_t position, const WindowWalk& walk) {
        T most = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
        int64_t place = -1;
        walk.ForEachTap([&](int64_t pixel, int64_t) {
          if (x[pixel] > most || (place < 0 && x[pixel] == most)) most = x[place = pixel];
        });
        out[0].as<T>()[position] = most;
        if (indices != nullptr) indices->as<int64_t>()[position] = IndexOf(in[0], place);
      });
    });
  }
};

struct AveragePool : FloatPool {
  bool counts_padding;

  explicit AveragePool(const Node& node)
      : FloatPool(node), counts_padding(node.Int("count_include_pad", 0) != 0) {}
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const float* const x = in[0].as<float>();
    ForEachWindow(threads, in[0], out[0].count(), [&](size_t position, const WindowWalk& walk) {
      double sum = 0;
      walk.ForEachTap([&](int64_t pixel, int64_t) { sum += x[pixel]; });
      out[0].as<float>()[position] =
          static_cast<float>(sum / static_cast<double>(walk.Count(counts_padding)));
    });
  }
};

struct LpPool : FloatPool {
  double power;

  explicit LpPool(const Node& node)
      : FloatPool(node), power(static_cast<double>(node.Int("p", 2))) {}
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const float* const x = in[0].as<float>();
    ForEachWindow(threads, in[0], out[0].count(), [&](size_t position, const WindowWalk& walk) {
      double sum = 0;
      walk.ForEachTap([&](int64_t pixel, int64_t) { sum += std::pow(std::abs(x[pixel]), power); });
      out[0].as<float>()[position] = static_cast<float>(std::pow(sum, 1 / power));
    });
  }
};

// ingot.MaxPool and ingot.AveragePool are the standard ones, and their global forms, on images
// whose channels are last.
struct ChannelsLastPool : FloatPool {
  kernels::Pooling pooling;

  explicit ChannelsLastPool(const Node& node)
      : FloatPool(node),
        pooling(node.type == "ingot.MaxPool"            ? kernels::Pooling::kMax
                : node.Int("count_include_pad", 0) != 0 ? kernels::Pooling::kMeanWithPadding
                                                        : kernels::Pooling::kMean) {}
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand& x = in[0];
    kernels::PoolChannels(threads, {pooling, x.as<float>(), x.size(0), AxesOf(x),
                                    x.size(x.rank() - 1), out[0].as<float>()});
  }
};

// The indices count in the shape that the attributes give, even if the output has another.
struct MaxUnpool : PoolBase {
  explicit MaxUnpool(const Node& node) : PoolBase(node, /*transposed=*/true) {}

  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    InferImages(in, out);
    if (in[1].dtype != DType::kInt64) throw DataError("expected int64 indices, found {}", in[1]);
    Agreed(Count(in[0].shape), Count(in[1].shape), "the numbers of values and indices");
    if (in.Find(2) == nullptr) return;
    const Shape shape = DimsOf(in[2]);
    Agreed(std::ssize(shape), std::ssize(in[0].shape), "the ranks of the input and the output");
    out[0].shape = shape;
  }

  void Run(Threads& /*threads*/, Inputs in, Outputs out) const {
    ImageShape indexed = ImageShape::Of(in[0], false);
    indexed.space = windows.Steps(indexed.space, *taps);
    const Sizes sizes = Concrete(indexed.Joined(false)).value();
    const Sizes strides = DenseStrides(out[0].sizes());
    std::ranges::fill(out[0].elements<float>(), 0.0f);
    const float* value = in[0].as<float>();
    for (const int64_t index : in[1].elements<int64_t>()) {
      bool fits = index >= 0 && index < Count(indexed.Joined(false)).value();
      int64_t place = 0;
      for (int64_t axis = std::ssize(sizes), rest = index; fits && axis-- > 0;
           rest /= sizes[axis]) {
        fits = rest % sizes[axis] < out[0].shape[axis].value();
        place += rest % sizes[axis] * strides[axis];
      }
      if (!fits) throw DataError("the index {} is outside the output {}", index, out[0]);
      out[0].as<float>()[place] = *value++;
    }
  }
};

}  // namespace

void AddPooling(Registry& registry) {
  for (const std::string prefix : {"", "Global"}) {
    registry.Add<MaxPool>(prefix + "MaxPool");
    registry.Add<AveragePool>(prefix + "AveragePool");
    registry.Add<LpPool>(prefix + "LpPool");
  }
  registry.Add<ChannelsLastPool>("ingot.MaxPool");
  registry.Add<ChannelsLastPool>("ingot.AveragePool");
  registry.Add<MaxUnpool>("MaxUnpool");
}

}  // namespace ingot
