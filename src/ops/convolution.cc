// Convolution over any number of axes, as a product of the filters with the input's patches.

#include <algorithm>

#include "base/buffer.h"
#include "base/sizes.h"
#include "kernels/linear.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

struct Conv {
  // How the filter moves along one axis.
  struct Walk {
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t before;
    Dim steps;
  };

  std::optional<std::vector<int64_t>> strides, dilations, pads;
  std::string auto_pad;
  int64_t groups;

  explicit Conv(const Node& node)
      : strides(node.Ints("strides")),
        dilations(node.Ints("dilations")),
        pads(node.Ints("pads")),
        auto_pad(node.Text("auto_pad", "NOTSET")),
        groups(node.Int("group", 1)) {}

  static int64_t Setting(const std::optional<std::vector<int64_t>>& list, size_t index,
                         int64_t least) {
    if (list && (index >= list->size() || (*list)[index] < least || (*list)[index] > INT32_MAX)) {
      throw DataError("the strides, dilations or pads do not fit the filters");
    }
    return list ? (*list)[index] : least;
  }

  Walk WalkOf(Inputs in, size_t axis) const {
    const Dim size = in[0].shape[2 + axis];
    if (!in[1].shape[2 + axis].is_concrete()) throw NotKnownYet();
    Walk walk{in[1].shape[2 + axis].value(), Setting(strides, axis, 1),
              Setting(dilations, axis, 1)};
    const int64_t span = CheckedMultiply(walk.taps - 1, walk.dilation) + 1;
    if (auto_pad.starts_with("SAME")) {
      if (!size.is_concrete()) throw NotKnownYet();
      walk.steps = DivideUp(size.value(), walk.stride);
      const int64_t padding =
          std::max<int64_t>(0, (walk.steps.value() - 1) * walk.stride + span - size.value());
      walk.before = auto_pad == "SAME_UPPER" ? padding / 2 : padding - padding / 2;
      return walk;
    }
    walk.before = Setting(pads, axis, 0);
    const Dim room = size + (walk.before + Setting(pads, axis + in[0].rank() - 2, 0) - span);
    if (room.Most() < 0 || walk.taps == 0)
      throw DataError("the filters {} do not fit the input {}", in[1], in[0]);
    walk.steps = walk.stride == 1     ? room + 1
                 : room.is_concrete() ? room.value() / walk.stride + 1
                                      : Dim::Unknown();
    return walk;
  }

  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    RequireFloat32(in[1]);
    RequireRank(in[0], 3);
    RequireRank(in[1], in[0].rank(), in[0].rank());
    const Dim filters = in[1].shape[0];
    if (groups < 1 || (filters.is_concrete() && filters.value() % groups != 0)) {
      throw DataError("{} filters do not make {} groups", filters, groups);
    }
    Agreed(in[0].shape[1], in[1].shape[1] * groups, "the channels of the input and the filters");
    if (const Operand* bias = in.Find(2)) {
      RequireFloat32(*bias);
      Agreed(Count(bias->shape), filters, "the numbers of biases and filters");
    }
    Shape shape{in[0].shape[0], filters};
    for (size_t axis = 0; axis + 2 < in[0].rank(); ++axis) shape.push_back(WalkOf(in, axis).steps);
    out[0].Set(DType::kFloat32, shape);
  }

  // For each tap and each output position, the place in a channel that it reads; -1 in the padding.
  std::vector<int64_t> Sources(Inputs in, size_t taps, size_t positions) const {
    std::vector<int64_t> sources(taps * positions);
    for (size_t axis = 0, taps_within = taps, within = positions; axis + 2 < in[0].rank(); ++axis) {
      const Walk walk = WalkOf(in, axis);
      const int64_t size = in[0].shape[2 + axis].value();
      taps_within /= walk.taps;
      within /= walk.steps.value();
      for (size_t i = 0; i < sources.size(); ++i) {
        const int64_t tap = i / positions / taps_within % walk.taps;
        const int64_t step = i % positions / within % walk.steps.value();
        const int64_t place = step * walk.stride + tap * walk.dilation - walk.before;
        sources[i] = sources[i] < 0 || place < 0 || place >= size ? -1 : sources[i] * size + place;
      }
    }
    return sources;
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t rank = in[0].rank();
    const size_t positions = out[0].count(2, rank);
    const size_t channel_size = in[0].count(2, rank);
    const size_t channels = in[1].size(1);
    const size_t filters = in[1].size(0) / groups;
    const std::vector<int64_t> sources = Sources(in, in[1].count(2, rank), positions);
    const kernels::WeightLayout layout(Compute::kFp32, in[1].count(1, rank), positions);
    Buffer patch_buffer;
    Buffer packed_buffer;
    float* patches = patch_buffer.Reserve<float>(channels * sources.size());
    std::byte* packed = packed_buffer.Reserve(layout.bytes);
    for (size_t part = 0; part < in[0].size(0) * groups; ++part) {
      for (size_t c = 0; c < channels; ++c) {
        const float* x = in[0].as<float>() + (part * channels + c) * channel_size;
        std::ranges::transform(sources, patches + c * sources.size(),
                               [&](int64_t place) { return place < 0 ? 0 : x[place]; });
      }
      const size_t first_filter = part % groups * filters;
      float* y = out[0].as<float>() + part * filters * positions;
      kernels::PackWeights(threads, layout, {patches, 1, positions}, packed);
      kernels::Multiply(threads, layout,
                        {in[1].as<float>() + first_filter * layout.channels, filters, packed, y});
      for (size_t f = 0; f < filters && in.Find(2) != nullptr; ++f) {
        for (float& sum : std::span(y + f * positions, positions))
          sum += in[2].as<float>()[first_filter + f];
      }
    }
  }
};

}  // namespace

void AddConvolution(Registry& registry) { registry.Add<Conv>("Conv"); }

}  // namespace ingot
