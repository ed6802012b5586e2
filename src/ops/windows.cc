#include "ops/windows.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ops/choices.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

int64_t Setting(const std::optional<std::vector<int64_t>>& list, std::string_view name,
                size_t index, size_t count, int64_t least) {
  if (!list || list->empty()) return least;
  if (list->size() != count || (*list)[index] < least || (*list)[index] > INT32_MAX) {
    throw DataError("{} must be {} numbers of at least {}, not {}", name, count, least, *list);
  }
  return (*list)[index];
}

int64_t Span(const kernels::WindowAxis& axis) { return (axis.taps - 1) * axis.dilation + 1; }

}  // namespace

ImageShape ImageShape::Of(const Operand& images, bool channels_last) {
  RequireRank(images, 3);
  const Shape& shape = images.shape;
  if (channels_last) return {shape[0], shape.back(), {shape.begin() + 1, shape.end() - 1}};
  return {shape[0], shape[1], {shape.begin() + 2, shape.end()}};
}

Shape ImageShape::Joined(bool channels_last) const {
  Shape shape = space;
  shape.insert(channels_last ? shape.end() : shape.begin(), channels);
  shape.insert(shape.begin(), batch);
  return shape;
}

WindowSettings::WindowSettings(const Node& node, bool transposed)
    : strides_(node.Ints("strides")),
      dilations_(node.Ints("dilations")),
      pads_(node.Ints("pads")),
      output_padding_(node.Ints("output_padding")),
      output_shape_(node.Ints("output_shape")),
      auto_pad_(
          Choice<AutoPad>(node, "auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"})),
      rounds_up_(node.Int("ceil_mode", 0) != 0),
      transposed_(transposed),
      is_pool_(node.type.ends_with("Pool")) {}

kernels::WindowAxes WindowSettings::Kernel(const Sizes& taps) const {
  kernels::WindowAxes axes;
  for (size_t i = 0; i < taps.size(); ++i) {
    if (taps[i] < 1 || taps[i] > INT32_MAX) throw DataError("a window cannot be {}", taps);
    axes.push_back({taps[i], Setting(strides_, "strides", i, taps.size(), 1),
                    Setting(dilations_, "dilations", i, taps.size(), 1)});
  }
  return axes;
}

// These two set the axis's padding, and give the size of the output.
Dim WindowSettings::Pad(kernels::WindowAxis& axis, const Dim& size, size_t index,
                        size_t rank) const {
  if (auto_pad_ >= kSameUpper) {
    if (!size.is_concrete()) return axis.stride == 1 ? size : Dim::Unknown();
    const int64_t steps = DivideUp(size.value(), axis.stride);
    const int64_t padding =
        std::max<int64_t>(0, (steps - 1) * axis.stride + Span(axis) - size.value());
    axis.before = auto_pad_ == kSameUpper ? padding / 2 : padding - padding / 2;
    axis.after = padding - axis.before;
    return steps;
  }
  axis.before = Setting(pads_, "pads", index, 2 * rank, 0);
  axis.after = Setting(pads_, "pads", index + rank, 2 * rank, 0);
  const Dim room =
      size + (axis.before + axis.after - Span(axis) + (rounds_up_ ? axis.stride - 1 : 0));
  // Sizes are divided towards zero, so a pool that overhangs by less than a stride has one window.
  if (is_pool_ && room.is_concrete() && room.value() < 0 && room.value() > -2 * axis.stride) {
    return room.value() > -axis.stride && !rounds_up_ && size.value() > 0 ? 1 : 0;
  }
  if (room.Most() < 0) {
    throw DataError("a window {} wide does not fit an input of {}", Span(axis), size);
  }
  if (!room.is_concrete()) return axis.stride == 1 && !rounds_up_ ? room + 1 : Dim::Unknown();
  // Rounding up may not add a window that starts in the padding.
  const int64_t last = room.value() / axis.stride;
  return rounds_up_ && axis.Place(last, 0) >= size.value() ? last : last + 1;
}

Dim WindowSettings::PadTransposed(kernels::WindowAxis& axis, const Dim& size, size_t index,
                                  size_t rank) const {
  const Dim whole = (size + -1) * axis.stride +
                    (Span(axis) + Setting(output_padding_, "output_padding", index, rank, 0));
  Dim steps = size * axis.stride;
  if (output_shape_ && !output_shape_->empty()) {
    // Some exporters list the batch and the channels too.
    const size_t skipped = output_shape_->size() == rank + 2 ? 2 : 0;
    steps = Setting(output_shape_, "output_shape", index + skipped, rank + skipped, 0);
  } else if (auto_pad_ < kSameUpper) {
    axis.before = Setting(pads_, "pads", index, 2 * rank, 0);
    steps = whole + -(axis.before + Setting(pads_, "pads", index + rank, 2 * rank, 0));
    if (steps.Most() < 0) throw DataError("the pads are wider than the output");
    return steps;
  }
  if (size.is_concrete()) {
    const int64_t padding = std::max<int64_t>(0, whole.value() - steps.value());
    axis.before = auto_pad_ == kSameUpper ? padding / 2 : padding - padding / 2;
  }
  return steps;
}

Shape WindowSettings::Steps(const Shape& space, const Sizes& taps) const {
  if (space.size() != taps.size()) {
    throw DataError("a window of {} does not fit an input of {} axes", taps, space.size());
  }
  kernels::WindowAxes axes = Kernel(taps);
  Shape steps;
  for (size_t i = 0; i < axes.size(); ++i) {
    steps.push_back(transposed_ ? PadTransposed(axes[i], space[i], i, axes.size())
                                : Pad(axes[i], space[i], i, axes.size()));
  }
  return steps;
}

kernels::WindowAxes WindowSettings::Axes(const Shape& space, const Sizes& taps) const {
  kernels::WindowAxes axes = Kernel(taps);
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].size = space[i].value();
    axes[i].steps = (transposed_ ? PadTransposed(axes[i], space[i], i, axes.size())
                                 : Pad(axes[i], space[i], i, axes.size()))
                        .value();
  }
  return axes;
}

}  // namespace ingot
