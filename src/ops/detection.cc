// Operators on boxes and regions of interest.

#include <cmath>
#include <numeric>

#include "graph/tensors.h"
#include "ops/choices.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  Box(const float* given, bool is_centred) {
    for (size_t axis = 0; axis < 2; ++axis) {
      const float a = given[axis], b = given[2 + axis];
      low[axis] = is_centred ? a - b / 2 : std::min(a, b);
      high[axis] = is_centred ? a + b / 2 : std::max(a, b);
    }
  }
  float Area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  // Intersection over union.
  float Overlap(const Box& other) const {
    float shared = 1;
    for (size_t axis = 0; axis < 2; ++axis)
      shared *= std::max(
          0.0f, std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]));
    return shared > 0 ? shared / (Area() + other.Area() - shared) : 0;
  }
};

// Inputs: boxes, scores, and optionally the most boxes of a class, the most overlap, the least
// score.
struct NonMaxSuppression {
  bool is_centred;

  explicit NonMaxSuppression(const Node& node) : is_centred(node.Int("center_point_box", 0) != 0) {}
  void Infer(Inputs in, Outputs out) const {
    for (size_t i = 0; i < 2; ++i) {
      RequireFloat32(in[i]);
      RequireRank(in[i], 3, 3);
    }
    Agreed(in[0].shape[0], in[1].shape[0], "the batch sizes");
    Agreed(in[0].shape[1], in[1].shape[2], "the numbers of boxes and scores");
    Agreed(in[0].shape[2], 4, "the size of a box and 4");
    for (size_t i = 2; i < in.size(); ++i) {
      if (in.Find(i) == nullptr) continue;
      RequireNumbers(in[i].dtype);
      RequireOne(in[i], "each setting");
    }
    out[0].Set(DType::kInt64, {Dim::Unknown(), 3});
  }
  std::vector<Tensor> Make(Threads&, Inputs in) const {
    const auto setting = [&](size_t input, double absent) {
      return in.Find(input) != nullptr ? in[input].Number().value() : absent;
    };
    const double most = setting(2, 0), most_overlap = setting(3, 0),
                 least_score = setting(4, -INFINITY);
    const auto count = static_cast<int64_t>(in[0].size(1));
    const auto classes = static_cast<int64_t>(in[1].size(1));
    std::vector<int64_t> chosen;
    for (int64_t line = 0; std::cmp_less(line, in[1].count(0, 2)); ++line) {
      const float* scores = in[1].as<float>() + line * count;
      std::vector<int64_t> order;
      for (int64_t i = 0; i < count; ++i) {
        if (scores[i] > least_score) order.push_back(i);
      }
      std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return scores[i]; });
      std::vector<Box> kept;
      for (size_t i = 0; i < order.size() && static_cast<double>(kept.size()) < most; ++i) {
        const Box box(in[0].as<float>() + (line / classes * count + order[i]) * 4, is_centred);
        if (std::ranges::any_of(
                kept, [&](const Box& other) { return box.Overlap(other) > most_overlap; }))
          continue;
        kept.push_back(box);
        chosen.insert(chosen.end(), {line / classes, line % classes, order[i]});
      }
    }
    return {MakeTensor<int64_t>({std::ssize(chosen) / 3, 3}, chosen)};
  }
};

void InferRegions(Inputs in, Outputs out, int64_t numbers, int64_t height, int64_t width) {
  for (size_t i = 0; i < 2; ++i) RequireFloat32(in[i]);
  RequireRank(in[0], 4, 4);
  RequireRank(in[1], 2, 2);
  Agreed(in[1].shape[1], numbers, "the sizes of a region");
  if (in[0].shape[2] == 0 || in[0].shape[3] == 0) throw DataError("the images are empty");
  out[0].Set(DType::kFloat32, {in[1].shape[0], in[0].shape[1], height, width});
}

struct RoiAlign {
  // The two neighbours of a place on one axis, and their weights.
  struct Sample {
    std::array<size_t, 2> places;
    std::array<float, 2> weights;
  };

  std::array<int64_t, 2> bins;
  int64_t ratio;
  float scale;
  bool half_pixel;
  bool takes_largest;

  explicit RoiAlign(const Node& node)
      : bins{node.Int("output_height", 1), node.Int("output_width", 1)},
        ratio(node.Int("sampling_ratio", 0)),
        scale(node.Float("spatial_scale", 1)),
        half_pixel(node.opset >= 16 && !IsSecond(node, "coordinate_transformation_mode",
                                                 "half_pixel", "output_half_pixel")),
        takes_largest(IsSecond(node, "mode", "avg", "max")) {}
  void Infer(Inputs in, Outputs out) const {
    InferRegions(in, out, 4, bins[0], bins[1]);
    RequireIndices(in[2]);
    Agreed(Count(in[2].shape), in[1].shape[0], "the numbers of regions and their images");
  }

  // The same number for each bin.
  std::vector<Sample> Samples(float from, float to, int64_t count, size_t size) const {
    constexpr float kMostPerBin = 1 << 12;
    const float start = from * scale - (half_pixel ? 0.5f : 0);
    const float length = to * scale - from * scale;
    const float bin = (half_pixel ? length : std::max(length, 1.0f)) / static_cast<float>(count);
    const float each = ratio > 0 ? static_cast<float>(ratio) : std::ceil(bin);
    if (!(each <= kMostPerBin)) throw DataError("a region is too large to sample");
    std::vector<Sample> samples;
    for (int64_t i = 0; i < count * static_cast<int64_t>(std::max(each, 0.0f)); ++i) {
      const float place = start + (static_cast<float>(i) + 0.5f) * bin / each;
      const float inside = place >= -1 && place <= static_cast<float>(size) ? 1 : 0;
      const float within = inside != 0 ? std::clamp(place, 0.0f, static_cast<float>(size - 1)) : 0;
      const auto low = std::min(static_cast<size_t>(within), size - 1);
      const float rest = within - static_cast<float>(low);
      samples.push_back({{low, std::min(low + 1, size - 1)}, {inside * (1 - rest), inside * rest}});
    }
    return samples;
  }

  float Pool(const float* image, size_t width, std::span<const Sample> rows,
             std::span<const Sample> columns) const {
    if (rows.empty() || columns.empty()) return 0;
    float total = takes_largest ? -INFINITY : 0;
    for (const Sample& y : rows) {
      for (const Sample& x : columns) {
        for (size_t corner = 0; corner < 4; ++corner) {
          const float part = y.weights[corner / 2] * x.weights[corner % 2] *
                             image[y.places[corner / 2] * width + x.places[corner % 2]];
          total = takes_largest ? std::max(total, part) : total + part;
        }
      }
    }
    return takes_largest ? total : total / static_cast<float>(rows.size() * columns.size());
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    threads.ParallelFor(in[1].size(0), [&](size_t region) {
      const float* corners = in[1].as<float>() + 4 * region;
      const auto rows = Samples(corners[1], corners[3], bins[0], in[0].size(2));
      const auto columns = Samples(corners[0], corners[2], bins[1], in[0].size(3));
      const auto of_bin = [](std::span<const Sample> all, size_t count, size_t bin) {
        return all.subspan(bin * all.size() / count, all.size() / count);
      };
      const float* image =
          in[0].as<float>() + IndexAt(in[2], region, in[0].size(0)) * in[0].count(1, 4);
      float* result = out[0].as<float>() + region * out[0].count(1, 4);
      for (size_t channel = 0; channel < in[0].size(1); ++channel, image += in[0].count(2, 4)) {
        for (int64_t bin = 0; bin < bins[0] * bins[1]; ++bin)
          *result++ = Pool(image, in[0].size(3), of_bin(rows, bins[0], bin / bins[1]),
                           of_bin(columns, bins[1], bin % bins[1]));
      }
    });
  }
};

// A region is the number of its image, then its corners.
struct MaxRoiPool {
  std::vector<int64_t> bins;
  float scale;

  explicit MaxRoiPool(const Node& node)
      : bins(node.Get<std::vector<int64_t>>("pooled_shape", {})),
        scale(node.Float("spatial_scale", 1)) {
    if (bins.size() != 2) Node::RefuseAttribute("pooled_shape", "must have two sizes");
  }
  void Infer(Inputs in, Outputs out) const { InferRegions(in, out, 5, bins[0], bins[1]); }

  std::pair<size_t, size_t> Extent(float from, float to, size_t bin, int64_t count,
                                   size_t size) const {
    const float start = std::round(from * scale);
    const float each =
        std::max(std::round(to * scale) - start + 1, 1.0f) / static_cast<float>(count);
    const auto within = [&](float place) {
      return place > 0 ? static_cast<size_t>(std::min(place, static_cast<float>(size))) : 0;
    };
    return {within(start + std::floor(each * static_cast<float>(bin))),
            within(start + std::ceil(each * static_cast<float>(bin + 1)))};
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    for (size_t i = 0; i < out[0].count(); ++i) {
      const float* region = in[1].as<float>() + 5 * (i / out[0].count(1, 4));
      if (!(region[0] >= 0 && region[0] < static_cast<float>(in[0].size(0))))
        throw DataError("there is no image {}", region[0]);
      const size_t plane =
          static_cast<size_t>(region[0]) * in[0].size(1) + i / out[0].count(2, 4) % in[0].size(1);
      const auto [top, bottom] =
          Extent(region[2], region[4], i / bins[1] % bins[0], bins[0], in[0].size(2));
      const auto [left, right] = Extent(region[1], region[3], i % bins[1], bins[1], in[0].size(3));
      float largest = top < bottom && left < right ? -INFINITY : 0;
      for (size_t y = top; y < bottom; ++y) {
        const float* row = in[0].as<float>() + (plane * in[0].size(2) + y) * in[0].size(3);
        for (size_t x = left; x < right; ++x) largest = std::max(largest, row[x]);
      }
      out[0].as<float>()[i] = largest;
    }
  }
};

}  // namespace

void AddDetection(Registry& registry) {
  registry.Add<NonMaxSuppression>("NonMaxSuppression");
  registry.Add<RoiAlign>("RoiAlign");
  registry.Add<MaxRoiPool>("MaxRoiPool");
}

}  // namespace ingot
