// Resize and Upsample, one axis at a time.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/convert_one.h"
#include "graph/tensors.h"
#include "ops/choices.h"
#include "ops/cubic.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

enum class Mode { kNearest, kLinear, kCubic };
enum class Mapping {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kCorners,
  kAsymmetric,
  kOldHalfPixel,
  kCrop
};
enum class Nearest { kHalfDown, kHalfUp, kFloor, kCeiling };
enum class Aspect { kStretch, kNotLarger, kNotSmaller };

// What happens to one axis.
struct Scaling {
  size_t axis;
  Dim size;  // Of the output.
  double scale = 1;
  double length = 0;  // The size before rounding.
  double crop_start = 0;
  double crop_end = 1;
};

// The inputs that make one output: `weights` from `first` on, or none if it lies outside a crop.
struct Sample {
  int64_t first = 0;
  absl::InlinedVector<float, 4> weights;
};

struct Resize {
  Mode mode;
  Mapping mapping = Mapping::kAsymmetric;
  Nearest nearest = Nearest::kFloor;
  Aspect aspect;
  bool is_early;  // Upsample, or Resize of opset 10, whose second input is the scales.
  bool antialias;
  bool excludes_outside;
  double cubic_a;
  float outside_value;
  std::optional<std::vector<int64_t>> axes;
  std::vector<float> fixed_scales;

  explicit Resize(const Node& node)
      : mode(Choice<Mode>(node, "mode", {"nearest", "linear", "cubic"})),
        aspect(Choice<Aspect>(node, "keep_aspect_ratio_policy",
                              {"stretch", "not_larger", "not_smaller"})),
        is_early(node.type == "Upsample" || node.opset < 11),
        antialias(node.Int("antialias", 0) != 0),
        excludes_outside(node.Int("exclude_outside", 0) != 0),
        cubic_a(node.Float("cubic_coeff_a", -0.75f)),
        outside_value(node.Float("extrapolation_value", 0)),
        axes(node.Ints("axes")),
        fixed_scales(node.Get<std::vector<float>>("scales", std::vector<float>())) {
    if (is_early) return;
    mapping = Choice<Mapping>(
        node, "coordinate_transformation_mode",
        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
         "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    nearest = Choice<Nearest>(node, "nearest_mode",
                              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  }

  // Exporters pass an empty tensor for an input that they leave out.
  static const Operand* Given(const Operand* input) {
    return input != nullptr && Count(input->shape) != 0 ? input : nullptr;
  }

  static void SetScales(const Operand& x, std::span<const float> scales,
                        std::vector<Scaling>& all) {
    Agreed(std::ssize(scales), std::ssize(all), "the numbers of scales and axes");
    for (size_t i = 0; i < all.size(); ++i) {
      const Dim size = x.shape[all[i].axis];
      const float scale = scales[i];
      if (std::isnan(scale) || scale <= 0 || scale >= 0x1p31f)
        throw DataError("{} is not a scale", scale);
      all[i].scale = scale;
      all[i].length = double{scale} * static_cast<double>(size.value());
      if (scale == std::floor(scale)) {
        all[i].size = size * static_cast<int64_t>(scale);
      } else if (size.is_concrete()) {
        all[i].size = ConvertOne<int64_t>(scale * static_cast<float>(size.value()));
      }
    }
  }

  void SetSizes(const Operand& x, const Shape& sizes, std::vector<Scaling>& all) const {
    Agreed(std::ssize(sizes), std::ssize(all), "the numbers of sizes and axes");
    const auto old_size = [&](const Scaling& scaling) {
      return static_cast<double>(x.shape[scaling.axis].value());
    };
    for (size_t i = 0; i < all.size(); ++i) {
      if (sizes[i].Most() < 0 || (x.shape[all[i].axis] == 0 && sizes[i].Least() > 0))
        throw DataError("{} cannot be resized to [{}]", x, fmt::join(sizes, ","));
      if (aspect == Aspect::kStretch) all[i].size = sizes[i];
      all[i].length = static_cast<double>(sizes[i].value());
      all[i].scale = old_size(all[i]) == 0 ? 1 : all[i].length / old_size(all[i]);
    }
    if (aspect == Aspect::kStretch || !Concrete(sizes) || !Concrete(x.shape)) return;
    const auto [least, most] = std::ranges::minmax(all, {}, &Scaling::scale);
    for (Scaling& scaling : all) {
      scaling.scale = aspect == Aspect::kNotLarger ? least.scale : most.scale;
      scaling.length = scaling.scale * old_size(scaling);
      scaling.size = std::llround(scaling.length);
    }
  }

  // While compiling, only the sizes are meaningful, and some of those may be unknown.
  std::vector<Scaling> Scalings(Inputs in) const {
    const Operand& x = in[0];
    std::vector<Scaling> all;
    if (axes) AxisSet(*axes, x.rank());
    for (size_t i = 0; i < (axes ? axes->size() : x.rank()); ++i)
      all.push_back({axes ? Axis((*axes)[i], x.rank()) : i, Dim::Unknown()});
    const Operand* scales = Given(in.Find(is_early ? 1 : 2));
    if (const Operand* sizes = Given(in.Find(3))) {
      SetSizes(x, DimsOf(*sizes), all);
    } else if (scales == nullptr) {
      SetScales(x, fixed_scales, all);
    } else {
      RequireFloat32(*scales);
      if (scales->data != nullptr) SetScales(x, scales->elements<float>(), all);
    }
    if (mapping != Mapping::kCrop || in[1].data == nullptr) return all;
    Agreed(Count(in[1].shape), 2 * std::ssize(all), "the sizes of the roi and of its axes");
    const Tensor roi = Converted(in[1].Copy(), DType::kFloat64);
    for (size_t i = 0; i < all.size(); ++i) {
      all[i].crop_start = roi.elements<double>()[i];
      all[i].crop_end = roi.elements<double>()[all.size() + i];
    }
    return all;
  }

  void Infer(Inputs in, Outputs out) const {
    RequireNumbers(in[0].dtype);
    out[0].Set(in[0].dtype, in[0].shape);
    for (const Scaling& scaling : Scalings(in)) out[0].shape[scaling.axis] = scaling.size;
  }

  // Where output `x` lies in an input of `size`.
  double Source(const Scaling& s, double x, double size) const {
    const double centred = (x + 0.5) / s.scale - 0.5;
    const bool is_single = s.size == 1;
    switch (mapping) {
      case Mapping::kHalfPixel:
        return centred;
      case Mapping::kSymmetric:
        return centred + size / 2 * (1 - static_cast<double>(s.size.value()) / s.length);
      case Mapping::kPytorch:
        return is_single ? 0 : centred;
      case Mapping::kCorners:
        return is_single ? 0 : x * (size - 1) / (s.length - 1);
      case Mapping::kAsymmetric:
        return x / s.scale;
      case Mapping::kOldHalfPixel:
        return centred + 0.5;
      case Mapping::kCrop:
        break;
    }
    const double span = (s.crop_end - s.crop_start) * (size - 1);
    return s.crop_start * (size - 1) + (is_single ? span / 2 : x * span / (s.length - 1));
  }

  // A scale is a float, so a place that should be whole or a half may be just short of it.
  double NearestTo(double source, double scale) const {
    const double place = static_cast<float>(source);
    if (is_early) return scale < 1 ? std::ceil(place) : std::floor(place);
    if (nearest == Nearest::kHalfDown) return std::ceil(place - 0.5);
    if (nearest == Nearest::kHalfUp) return std::floor(place + 0.5);
    return nearest == Nearest::kFloor ? std::floor(place) : std::ceil(place);
  }

  double Weight(double distance) const {
    return mode == Mode::kLinear ? 1 - distance : CubicWeight(distance, cubic_a);
  }

  Sample SampleOf(const Scaling& scaling, int64_t index, int64_t size) const {
    const double source = Source(scaling, static_cast<double>(index), static_cast<double>(size));
    const auto last = static_cast<double>(size - 1);
    if (mapping == Mapping::kCrop && (std::isnan(source) || source < 0 || source > last)) return {};
    const auto clamped = [&](double place) { return std::llround(std::clamp(place, 0.0, last)); };
    if (mode == Mode::kNearest) return {clamped(NearestTo(source, scaling.scale)), {1}};
    const double squeeze = antialias ? std::min(scaling.scale, 1.0) : 1;
    const double reach = (mode == Mode::kLinear ? 1 : 2) / squeeze;
    const double start = std::floor(source - reach) + 1;
    Sample sample{clamped(start)};
    double total = 0;
    for (int64_t tap = 0; start + static_cast<double>(tap) < source + reach; ++tap) {
      const double place = start + static_cast<double>(tap);
      if (excludes_outside && (place < 0 || place > last)) continue;
      const double weight = Weight(std::abs(place - source) * squeeze);
      sample.weights.resize(clamped(place) - sample.first + 1);
      sample.weights.back() += static_cast<float>(weight);
      total += weight;
    }
    for (float& weight : sample.weights) weight = static_cast<float>(weight / total);
    return sample;
  }

  // `from` and `to` differ only on that axis. T is float, or for kNearest any type of that size.
  template <class T>
  void Resample(Threads& threads, const Scaling& scaling, const Operand& from, const Operand& to,
                T outside) const {
    const size_t size = from.size(scaling.axis);
    const size_t inner = from.count(scaling.axis + 1, from.rank());
    std::vector<Sample> samples;
    for (int64_t i = 0; i < scaling.size.value(); ++i)
      samples.push_back(SampleOf(scaling, i, static_cast<int64_t>(size)));
    threads.ParallelRanges(to.count() / inner, kElementGrain / inner, [&](size_t low, size_t high) {
      const T* block = from.as<T>() + low / samples.size() * size * inner;
      for (size_t row = low, index = low % samples.size(); row < high; ++row, ++index) {
        if (index == samples.size()) {
          index = 0;
          block += size * inner;
        }
        const auto& [first, weights] = samples[index];
        const T* x = block + first * inner;
        T* const y = to.as<T>() + row * inner;
        if (weights.empty()) {
          std::fill_n(y, inner, outside);
        } else if constexpr (std::is_same_v<T, float>) {
          for (size_t i = 0; i < inner; ++i) y[i] = weights[0] * x[i];
          for (const float weight : std::span(weights).subspan(1)) {
            x += inner;
            for (size_t i = 0; i < inner; ++i) y[i] += weight * x[i];
          }
        } else {
          for (size_t i = 0; i < inner; ++i) y[i] = x[i];
        }
      }
    });
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    std::vector<Scaling> scalings = Scalings(in);
    std::erase_if(scalings, [](const Scaling& s) {
      return s.scale == 1 && s.crop_start == 0 && s.crop_end == 1;
    });
    // The last axis is the slowest to resample, so it goes while the tensor is smallest.
    const bool grows = out[0].count() > in[0].count();
    std::ranges::sort(scalings,
                      [&](auto& a, auto& b) { return grows ? a.axis > b.axis : a.axis < b.axis; });
    const DType dtype = mode == Mode::kNearest ? in[0].dtype : DType::kFloat32;
    const Tensor outside = Scalar(dtype, outside_value);
    Tensor held = dtype == in[0].dtype ? Tensor() : Converted(in[0].Copy(), dtype);
    Operand from = dtype == in[0].dtype ? in[0] : Operand::Of(held);
    for (const Scaling& scaling : scalings) {
      Sizes sizes = from.sizes();
      sizes[scaling.axis] = scaling.size.value();
      const bool is_final = &scaling == &scalings.back() && dtype == out[0].dtype;
      Tensor next = is_final ? Tensor() : Tensor(dtype, {sizes.begin(), sizes.end()});
      const Operand to = is_final ? out[0] : Operand::Of(next);
      if (mode == Mode::kNearest) {
        VisitSize(ByteSize(dtype), [&]<class T>(T) {
          Resample(threads, scaling, from, to, outside.elements<T>()[0]);
        });
      } else {
        Resample(threads, scaling, from, to, outside_value);
      }
      if (is_final) return;
      from = to;
      held = std::move(next);
    }
    if (dtype != out[0].dtype && !IsFloating(out[0].dtype)) {
      for (float& value : from.elements<float>()) value = std::nearbyint(value);
    }
    Convert(dtype, from.data, from.count(), out[0].dtype, out[0].data);
  }
};

}  // namespace

void AddResize(Registry& registry) {
  registry.Add<Resize>("Resize");
  registry.Add<Resize>("Upsample");
}

}  // namespace ingot
