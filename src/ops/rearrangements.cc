// Operators that move elements between space and channels, or along time.

#include <cstring>

#include "base/error.h"
#include "ops/choices.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"
#include "ops/windows.h"

namespace ingot {
namespace {

// DepthToSpace and SpaceToDepth split three axes in two or three, and reorder the six.
struct Blocks {
  int64_t size;
  bool to_space;
  bool channels_first;

  explicit Blocks(const Node& node)
      : size(node.Int("blocksize")),
        to_space(node.type == "DepthToSpace"),
        channels_first(IsSecond(node, "mode", "DCR", "CRD")) {
    if (size <= 0) Node::RefuseAttribute("blocksize", "must be positive");
  }
  void Infer(Inputs in, Outputs out) const {
    RequireRank(in[0], 4, 4);
    out[0].Set(in[0].dtype, in[0].shape);
    for (size_t axis = 1; axis < 4; ++axis) {
      Dim& dim = out[0].shape[axis];
      const Dim factor = axis == 1 ? Dim(size) * size : size;
      const std::optional<Dim> result =
          (axis == 1) == to_space ? Dim::Quotient(dim, factor) : dim * factor;
      if (!result && dim.is_concrete())
        throw DataError("{} does not divide into blocks of {}", in[0], size);
      dim = result ? *result : Dim::Unknown();
    }
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Sizes deep = (to_space ? in[0] : out[0]).sizes();
    const int64_t channels = deep[1] / size / size;
    Sizes split{deep[0], channels, deep[2], size, deep[3], size};
    Sizes order{0, 3, 5, 1, 2, 4};
    if (to_space && channels_first) {
      split = {deep[0], channels, size, size, deep[2], deep[3]};
      order = {0, 1, 4, 2, 5, 3};
    } else if (to_space) {
      split = {deep[0], size, size, channels, deep[2], deep[3]};
      order = {0, 3, 4, 1, 5, 2};
    }
    Sizes sizes;
    Sizes strides;
    for (const int64_t axis : order) {
      sizes.push_back(split[axis]);
      strides.push_back(DenseStrides(split)[axis]);
    }
    CopyStrided(threads, ByteSize(in[0].dtype), sizes, in[0].data, strides, out[0].data);
  }
};

struct ReverseSequence {
  size_t batch_axis;

  explicit ReverseSequence(const Node& node) : batch_axis(node.Int("batch_axis", 1)) {
    if (batch_axis > 1 || node.Int("time_axis", 0) != 1 - static_cast<int64_t>(batch_axis))
      throw DataError("the batch and time must be the first two axes");
  }
  void Infer(Inputs in, Outputs out) const {
    RequireRank(in[0], 2);
    Agreed(Count(in[1].shape), in[0].shape[batch_axis], "the batch sizes");
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const Sizes lengths = ElementsOf(in[1]);
    const int64_t steps = in[0].shape[1 - batch_axis].value();
    const size_t bytes = in[0].bytes() / in[0].count(0, 2);
    for (size_t item = 0; item < lengths.size(); ++item) {
      if (lengths[item] < 0 || lengths[item] > steps)
        throw DataError("the length {} is outside 0 to {}", lengths[item], steps);
      const auto at = [&](int64_t t) {
        return (batch_axis == 0 ? item * steps + t : t * lengths.size() + item) * bytes;
      };
      for (int64_t t = 0; t < steps; ++t)
        std::memcpy(out[0].data + at(t),
                    in[0].data + at(t < lengths[item] ? lengths[item] - 1 - t : t), bytes);
    }
  }
};

// Adds each column of [batch, channels * taps, windows] to the image where its window lies.
struct Col2Im {
  WindowSettings windows;

  explicit Col2Im(const Node& node) : windows(node, /*transposed=*/false) {}
  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    RequireRank(in[0], 3, 3);
    const Shape space = DimsOf(in[1]);
    const Sizes taps = IntsOf(in[2]);
    Agreed(std::ssize(space), std::ssize(taps), "the ranks of the image and the block");
    if (space.empty()) throw DataError("the image has no axes");
    Agreed(Count(windows.Steps(space, taps)), in[0].shape[2], "the numbers of windows and columns");
    const std::optional<Dim> channels =
        Dim::Quotient(in[0].shape[1], Count(Shape(taps.begin(), taps.end())));
    if (!channels && in[0].shape[1].is_concrete())
      throw DataError("{} does not hold whole blocks", in[0]);
    out[0].Set(DType::kFloat32, {in[0].shape[0], channels ? *channels : Dim::Unknown()});
    out[0].shape.insert(out[0].shape.end(), space.begin(), space.end());
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const kernels::WindowAxes axes = windows.Axes(DimsOf(in[1]), IntsOf(in[2]));
    const size_t planes = out[0].count(0, 2);
    const size_t columns = in[0].size(2);
    std::ranges::fill(out[0].elements<float>(), 0);
    threads.ParallelFor(columns > 0 ? planes : 0, [&](size_t plane) {
      const float* x = in[0].as<float>() + plane * (in[0].count() / planes);
      float* image = out[0].as<float>() + plane * (out[0].count() / planes);
      kernels::WindowWalk walk(axes, 0);
      for (size_t column = 0; column < columns; ++column, walk.Next())
        walk.ForEachTap(
            [&](int64_t pixel, int64_t tap) { image[pixel] += x[tap * columns + column]; });
    });
  }
};

// ingot.Patches(x, padding) lays out each window of channels-last images as one row, tap by tap.
// The attributes are those of Conv.
struct Patches {
  WindowSettings windows;
  Sizes taps;

  explicit Patches(const Node& node) : windows(node, /*transposed=*/false) {
    for (const int64_t size : node.Get<std::vector<int64_t>>("kernel_shape", {}))
      taps.push_back(size);
  }
  void Infer(Inputs in, Outputs out) const {
    RequireRank(in[0], taps.size() + 2, taps.size() + 2);
    if (in.Find(1) != nullptr) RequireOne(in[1], "the zero point");
    if (ByteSize(in[0].dtype) != 1) throw DataError("expected 8-bit integers, found {}", in[0]);
    ImageShape shape = ImageShape::Of(in[0], /*channels_last=*/true);
    shape.space = windows.Steps(shape.space, taps);
    shape.channels = shape.channels * Count(Shape(taps.begin(), taps.end()));
    out[0].Set(in[0].dtype, shape.Joined(/*channels_last=*/true));
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const kernels::WindowAxes axes = windows.Axes(ImageShape::Of(in[0], true).space, taps);
    const size_t channels = in[0].shape.back().value();
    const size_t width = out[0].shape.back().value();
    threads.ParallelRanges(out[0].count() / width, kElementGrain / width,
                           [&](size_t first, size_t end) {
                             std::fill(out[0].data + first * width, out[0].data + end * width,
                                       in.Find(1) != nullptr ? *in[1].data : std::byte());
                             kernels::WindowWalk walk(axes, first);
                             for (size_t row = first; row < end; ++row, walk.Next()) {
                               walk.ForEachTap([&](int64_t pixel, int64_t tap) {
                                 std::memcpy(out[0].data + row * width + tap * channels,
                                             in[0].data + pixel * channels, channels);
                               });
                             }
                           });
  }
};

}  // namespace

void AddRearrangements(Registry& registry) {
  registry.Add<Blocks>("DepthToSpace", {.copies = 1});
  registry.Add<Blocks>("SpaceToDepth", {.copies = 1});
  registry.Add<ReverseSequence>("ReverseSequence", {.copies = 1});
  registry.Add<Col2Im>("Col2Im");
  registry.Add<Patches>("ingot.Patches");
}

}  // namespace ingot
