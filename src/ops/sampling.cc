// Operators that read images between their pixels, at places that another tensor gives.

#include <cmath>

#include "graph/tensors.h"
#include "ops/choices.h"
#include "ops/cubic.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/windows.h"

namespace ingot {
namespace {

enum class Interpolation { kNearest, kLinear, kCubic };
enum class Outside { kZeros, kBorder, kReflection };

// The pixels that make up the value at one place, which are the same for every channel.
class Footprint {
 public:
  Footprint(Interpolation interpolation, Outside outside, bool aligns_corners)
      : interpolation_(interpolation), outside_(outside), aligns_corners_(aligns_corners) {}

  void Reset() { taps_.assign(1, {0, 1.0f}); }

  // Adds the next axis, outermost first.
  void Extend(float place, int64_t size) {
    if (!(std::abs(place) < 1e15f)) place = std::copysign(1e15f, place);
    if (interpolation_ != Interpolation::kCubic) place = Folded(place, size);
    const float low =
        interpolation_ == Interpolation::kNearest ? std::rint(place) : std::floor(place);
    const int reach = static_cast<int>(interpolation_);
    const auto earlier = std::exchange(taps_, {});
    for (int step = std::min(1 - reach, 0); step <= reach; ++step) {
      const float pixel = Folded(low + static_cast<float>(step), size);
      if (pixel < 0 || pixel >= static_cast<float>(size)) continue;
      const float weight = Weight(std::abs(low + static_cast<float>(step) - place));
      for (const auto& [offset, so_far] : earlier)
        taps_.emplace_back(offset * size + std::min(static_cast<int64_t>(pixel), size - 1),
                           so_far * weight);
    }
  }

  float Read(const float* image) const {
    float sum = 0;
    for (const auto& [offset, weight] : taps_) sum += weight * image[offset];
    return sum;
  }

 private:
  float Weight(float distance) const {
    if (interpolation_ == Interpolation::kCubic) return CubicWeight(distance, -0.75f);
    return interpolation_ == Interpolation::kLinear ? 1 - distance : 1;
  }

  float Folded(float place, int64_t size) const {
    const auto last = static_cast<float>(size - 1);
    if (outside_ == Outside::kZeros || size == 0) return place;
    const float margin = aligns_corners_ ? 0 : 0.5f;
    if (const float span = last + 2 * margin; outside_ == Outside::kReflection && span > 0)
      place = span - std::abs(std::fmod(std::abs(place + margin), 2 * span) - span) - margin;
    return std::clamp(place, 0.0f, last);
  }

  Interpolation interpolation_;
  Outside outside_;
  bool aligns_corners_;
  absl::InlinedVector<std::pair<int64_t, float>, 16> taps_;
};

// The grid's last axis has the coordinates from -1 to 1, innermost first.
struct GridSample {
  Interpolation interpolation;
  Outside outside;
  bool aligns_corners;

  explicit GridSample(const Node& node)
      : interpolation(InterpolationOf(node)),
        outside(Choice<Outside>(node, "padding_mode", {"zeros", "border", "reflection"})),
        aligns_corners(node.Int("align_corners", 0) != 0) {}

  // The last two names are those of opset 16.
  static Interpolation InterpolationOf(const Node& node) {
    using enum Interpolation;
    return std::array{kLinear, kNearest, kCubic, kLinear, kCubic}[Choice<size_t>(
        node, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"})];
  }
  void Infer(Inputs in, Outputs out) const {
    constexpr size_t kMostRank = 7;
    for (size_t i = 0; i < 2; ++i) RequireFloat32(in[i]);
    RequireRank(in[0], 3, kMostRank);
    RequireRank(in[1], in[0].rank(), in[0].rank());
    Agreed(in[1].shape.back(), std::ssize(in[0].shape) - 2, "the numbers of coordinates and axes");
    out[0].Set(DType::kFloat32,
               {Agreed(in[0].shape[0], in[1].shape[0], "the batch sizes"), in[0].shape[1]});
    out[0].shape.insert(out[0].shape.end(), in[1].shape.begin() + 1, in[1].shape.end() - 1);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t rank = in[0].rank();
    const size_t channels = in[0].size(1);
    const size_t pixels = in[0].count(2, rank);
    const size_t places = out[0].count(2, rank);
    threads.ParallelRanges(in[0].size(0) * places, 64, [&](size_t first, size_t end) {
      Footprint footprint(interpolation, outside, aligns_corners);
      for (size_t i = first; i < end; ++i) {
        footprint.Reset();
        for (size_t axis = 2; axis < rank; ++axis) {
          const float given = in[1].as<float>()[i * (rank - 2) + rank - 1 - axis] + 1;
          const auto size = static_cast<float>(in[0].size(axis));
          footprint.Extend(aligns_corners ? given / 2 * (size - 1) : (given * size - 1) / 2,
                           in[0].shape[axis].value());
        }
        for (size_t plane = i / places * channels; plane < (i / places + 1) * channels; ++plane)
          out[0].as<float>()[plane * places + i % places] =
              footprint.Read(in[0].as<float>() + plane * pixels);
      }
    });
  }
};

// Inputs: images, weights, offsets, and optionally a bias and a mask. Each tap is sampled where its
// offset moves it, and the weights then multiply those columns.
struct DeformConv {
  WindowSettings windows;
  int64_t groups;
  int64_t offset_groups;

  explicit DeformConv(const Node& node)
      : windows(node, /*transposed=*/false),
        groups(node.Int("group", 1)),
        offset_groups(node.Int("offset_group", 1)) {
    if (groups <= 0 || offset_groups <= 0)
      throw DataError("the numbers of groups must be positive");
  }
  static Sizes Taps(const Operand& weights) {
    const auto taps = Concrete({weights.shape.begin() + 2, weights.shape.end()});
    if (!taps) throw NotKnownYet();
    return *taps;
  }
  void Infer(Inputs in, Outputs out) const {
    for (size_t i = 0; i < in.size(); ++i) {
      if (in.Find(i) != nullptr) RequireFloat32(in[i]);
    }
    RequireRank(in[0], 3, 5);
    RequireRank(in[1], in[0].rank(), in[0].rank());
    ImageShape shape = ImageShape::Of(in[0], /*channels_last=*/false);
    Agreed(in[1].shape[1] * groups, shape.channels, "the channels of the weights and the images");
    if (shape.channels.value() % offset_groups != 0 || in[1].shape[0].value() % groups != 0)
      throw DataError("the channels do not divide into the groups");
    shape.space = windows.Steps(shape.space, Taps(in[1]));
    const Dim samples =
        shape.batch * offset_groups * Count(std::span(in[1].shape).subspan(2)) * Count(shape.space);
    Agreed(Count(in[2].shape), samples * std::ssize(shape.space),
           "the numbers of offsets and coordinates");
    if (in.Find(4) != nullptr)
      Agreed(Count(in[4].shape), samples, "the sizes of the mask and the samples");
    shape.channels = in[1].shape[0];
    if (in.Find(3) != nullptr)
      Agreed(Count(in[3].shape), shape.channels, "the sizes of the bias and the channels");
    out[0].Set(DType::kFloat32, shape.Joined(/*channels_last=*/false));
  }

  // [batch, groups, channels of a group * taps, places]
  Tensor Columns(Threads& threads, Inputs in, size_t places) const {
    const kernels::WindowAxes axes = windows.Axes(ImageShape::Of(in[0], false).space, Taps(in[1]));
    const size_t taps = in[1].count(2, in[1].rank());
    const size_t sharing = in[0].size(1) / offset_groups;
    Tensor columns(DType::kFloat32,
                   {in[0].shape[0].value(), groups, static_cast<int64_t>(in[1].size(1) * taps),
                    static_cast<int64_t>(places)});
    auto* const sampled = Operand::Of(columns).as<float>();
    threads.ParallelFor(in[0].size(0) * offset_groups * taps, [&](size_t line) {
      Footprint footprint(Interpolation::kLinear, Outside::kZeros, true);
      for (size_t place = 0; place < places; ++place) {
        footprint.Reset();
        for (size_t a = 0, later_places = places, later_taps = taps; a < axes.size(); ++a) {
          later_places /= axes[a].steps;
          later_taps /= axes[a].taps;
          const int64_t plain =
              axes[a].Place(static_cast<int64_t>(place / later_places) % axes[a].steps,
                            static_cast<int64_t>(line % taps / later_taps) % axes[a].taps);
          footprint.Extend(static_cast<float>(plain) +
                               in[2].as<float>()[(line * axes.size() + a) * places + place],
                           axes[a].size);
        }
        const float mask = in.Find(4) != nullptr ? in[4].as<float>()[line * places + place] : 1;
        for (size_t plane = line / taps * sharing; plane < (line / taps + 1) * sharing; ++plane)
          sampled[(plane * taps + line % taps) * places + place] =
              mask * footprint.Read(in[0].as<float>() + plane * in[0].count(2, in[0].rank()));
      }
    });
    return columns;
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t places = out[0].count(2, out[0].rank());
    const Tensor columns = Columns(threads, in, places);
    const Operand weights{
        DType::kFloat32, {groups, in[1].shape[0].value() / groups, columns.shape()[2]}, in[1].data};
    const Tensor sums =
        Evaluate(threads, {"MatMul", {}, {0}}, std::array{weights.View(), columns})[0];
    for (size_t i = 0; i < out[0].count(); ++i)
      out[0].as<float>()[i] =
          sums.elements<float>()[i] +
          (in.Find(3) != nullptr ? in[3].as<float>()[i / places % out[0].size(1)] : 0);
  }
};

}  // namespace

void AddSampling(Registry& registry) {
  registry.Add<GridSample>("GridSample");
  registry.Add<DeformConv>("DeformConv");
}

}  // namespace ingot
