// Chooses a convolution's method, and arranges its filters as the matrices of that method.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "kernels/convolution.h"
#include "kernels/transpose.h"

namespace ingot::kernels {
namespace {

using Method = ConvolutionLayout::Method;

// Fewer channels are raw pixels or samples. Neighbours are then much alike, so an output is a small
// difference of large terms: rounding ResNet-50's first layer does as much harm as all the others.
constexpr size_t kLeastRoundedChannels = 5;

Method MethodOf(const Filters& filters) {
  // With fewer, the transforms cost more than the multiplies that they save.
  constexpr size_t kLeastMinimalChannels = 48;
  if (filters.transposed || filters.input_slope != 1) return Method::kPatches;
  if (filters.groups > 1 && filters.groups == filters.channels &&
      filters.groups == filters.columns) {
    return Method::kDepthwise;
  }
  constexpr size_t kMostNarrowColumns = 32;
  if (filters.groups > 1 && filters.channels > 0 &&
      filters.columns / filters.groups <= kMostNarrowColumns)
    return Method::kNarrowGroups;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const bool is_minimal = filters.axes.size() == 2 && std::ranges::all_of(filters.axes, is_plain) &&
                          filters.groups == 1 && !filters.has_few_positions &&
                          std::min(filters.channels, filters.columns) >= kLeastMinimalChannels;
  return is_minimal ? Method::kMinimal : Method::kPatches;
}

bool HasPatches(Method method) {
  return method == Method::kPatches || method == Method::kNarrowGroups;
}

// Tap t of a transposed filter takes input i to output i * stride + t * dilation. So the outputs
// from q * stride on come from input q and the few before it.
WindowAxes PatchOf(const Filters& filters) {
  WindowAxes patch = filters.axes;
  for (WindowAxis& axis : patch) {
    if (!filters.transposed) continue;
    const int64_t gap = axis.dilation % axis.stride == 0 ? axis.dilation / axis.stride : 1;
    axis = {CheckedMultiply(axis.taps - 1, axis.dilation) / axis.stride / gap + 1, 1, gap};
  }
  return patch;
}

size_t PartsOf(const Filters& filters, size_t phases) {
  constexpr size_t kLeastColumns = 16;
  const size_t columns = CheckedMultiply(filters.columns, phases);
  size_t parts = std::clamp<size_t>(columns / kLeastColumns, 1, filters.groups);
  while (filters.groups % parts != 0) --parts;
  return parts;
}

// Where a tap of the filters goes in the product of kPatches.
struct TapPlace {
  size_t phase = 0;
  size_t tap = 0;
};

std::vector<TapPlace> TapPlaces(const ConvolutionLayout& layout) {
  std::vector<TapPlace> places(1);
  for (size_t index = 0; index < layout.patch.size(); ++index) {
    const WindowAxis& axis = layout.filters.axes[index];
    const WindowAxis& patch = layout.patch[index];
    for (const TapPlace& outer : std::exchange(places, {})) {
      for (int64_t tap = 0, reach = 0; tap < axis.taps; ++tap, reach += axis.dilation) {
        places.push_back(
            layout.filters.transposed
                ? TapPlace{outer.phase * axis.stride + reach % axis.stride,
                           (outer.tap + 1) * patch.taps - 1 - reach / axis.stride / patch.dilation}
                : TapPlace{0, outer.tap * axis.taps + tap});
      }
    }
  }
  return places;
}

// `count` values, of which the first `length` are repeated; none if there are none to repeat.
std::vector<float> Repeated(const float* values, size_t first, size_t length, size_t count) {
  std::vector<float> repeated(values != nullptr ? count : 0);
  for (size_t i = 0; i < repeated.size(); ++i) repeated[i] = values[first + i % length];
  return repeated;
}

const float* OrNull(const std::vector<float>& values) {
  return values.empty() ? nullptr : values.data();
}

// The matrix has a column for each phase and filter, and a row for each tap and channel.
void PackPatches(Threads& threads, const ConvolutionLayout& layout, const PlainWeights& weights,
                 size_t part, std::byte* packed) {
  const Filters& filters = layout.filters;
  const std::vector<TapPlace> places = TapPlaces(layout);
  const size_t channels = filters.channels / layout.parts;
  const size_t columns = filters.columns / layout.parts;
  const size_t group_channels = filters.channels / filters.groups;
  const size_t group_columns = filters.columns / filters.groups;
  const size_t length = layout.part.channels;
  const bool is_plain = !filters.transposed && layout.parts == filters.groups;
  if (is_plain && places.size() == 1 && layout.parts == 1) {
    return PackWeights(threads, layout.part,
                       {weights.values, length, 1, weights.bias, weights.input_mean,
                        weights.input_deviation, weights.are_kept},
                       packed);
  }
  std::vector<float> matrix(CheckedMultiply(layout.part.columns, length));
  if (is_plain) {
    TransposeMatrices(threads, weights.values + part * matrix.size(), columns, channels,
                      places.size(), matrix.data());
  }
  for (size_t column = 0; column < columns && !is_plain; ++column) {
    for (size_t k = 0; k < group_channels; ++k) {
      const size_t channel = column / group_columns * group_channels + k;
      const size_t filter =
          filters.transposed ? (part * channels + channel) * group_columns + column % group_columns
                             : (part * columns + column) * group_channels + k;
      const float* value = weights.values + filter * places.size();
      for (const auto& [phase, tap] : places)
        matrix[(phase * columns + column) * length + tap * channels + channel] = *value++;
    }
  }
  const auto bias = Repeated(weights.bias, part * columns, columns, layout.part.columns);
  if (layout.method == Method::kNarrowGroups) {
    auto* const rows = reinterpret_cast<float*>(packed);
    const size_t width = layout.narrow_width();
    std::fill_n(rows, (1 + length) * width, 0.0f);
    std::ranges::copy(bias, rows);
    return Transpose(matrix.data(), length, columns, length, rows + width, width);
  }
  const auto mean = Repeated(weights.input_mean, part * channels, channels, length);
  const auto deviation = Repeated(weights.input_deviation, part * channels, channels, length);
  PackWeights(
      threads, layout.part,
      {matrix.data(), length, 1, OrNull(bias), OrNull(mean), OrNull(deviation), weights.are_kept},
      packed);
}

// One element of G g G' for each filter g, as in Lavin and Gray (2016). The weights are a matrix
// for each tap.
void PackMinimal(Threads& threads, const ConvolutionLayout& layout, const PlainWeights& weights,
                 size_t part, std::byte* packed) {
  static constexpr std::array<std::array<float, 3>, 4> kG = {
      {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  const size_t channels = layout.part.channels;
  std::vector<float> matrix(layout.part.columns * channels);
  for (size_t tap = 0; tap < 9; ++tap) {
    const float factor = kG[part / 4][tap / 3] * kG[part % 4][tap % 3];
    const float* const values = weights.values + tap * matrix.size();
    for (size_t i = 0, end = factor != 0 ? matrix.size() : 0; i < end; ++i)
      matrix[i] += factor * values[i];
  }
  // This part's input is a sum of four pixels. The others' are differences, with no mean.
  constexpr size_t kSum = 5;
  auto mean = Repeated(part == kSum ? weights.input_mean : nullptr, 0, channels, channels);
  for (float& value : mean) value *= 4;
  PackWeights(threads, layout.part,
              {matrix.data(), channels, 1, nullptr, OrNull(mean), weights.input_deviation,
               weights.are_kept},
              packed);
}

void PackBias(const PlainWeights& weights, size_t columns, float* out) {
  for (size_t c = 0; c < columns; ++c) out[c] = weights.bias != nullptr ? weights.bias[c] : 0;
}

void PackDepthwise(const Filters& filters, const PlainWeights& weights, float* packed) {
  const size_t taps = Total(filters.axes, &WindowAxis::taps);
  PackBias(weights, filters.columns, packed);
  for (size_t i = 0; i < filters.columns * taps; ++i)
    packed[(1 + i % taps) * filters.columns + i / taps] = weights.values[i];
}

}  // namespace

ConvolutionLayout::ConvolutionLayout(Compute compute, Filters given)
    : filters(std::move(given)),
      method(MethodOf(filters)),
      patch(PatchOf(filters)),
      phases(filters.transposed ? Total(filters.axes, &WindowAxis::stride) : 1),
      parts(method == Method::kDepthwise ? 0
            : method == Method::kMinimal ? 16
                                         : PartsOf(filters, phases)),
      part(filters.channels < kLeastRoundedChannels ? Compute::kFp32 : compute,
           HasPatches(method)
               ? CheckedMultiply(filters.channels / parts, Total(patch, &WindowAxis::taps))
               : filters.channels,
           HasPatches(method) ? filters.columns / parts * phases : filters.columns),
      part_bytes(method == Method::kNarrowGroups
                     ? CheckedMultiply(1 + part.channels, narrow_width() * sizeof(float))
                     : RoundUp(part.bytes, kCacheLine)),
      bytes(CheckedMultiply(parts, part_bytes)) {
  const size_t row_bytes = filters.columns * sizeof(float);
  if (method == Method::kMinimal) bytes += row_bytes;
  if (method == Method::kDepthwise)
    bytes = CheckedMultiply(1 + Total(filters.axes, &WindowAxis::taps), row_bytes);
}

void PackFilters(Threads& threads, const ConvolutionLayout& layout, const PlainWeights& weights,
                 std::byte* packed) {
  auto* const rest = reinterpret_cast<float*>(packed + layout.parts * layout.part_bytes);
  if (layout.method == Method::kDepthwise) return PackDepthwise(layout.filters, weights, rest);
  PlainWeights source = weights;
  Buffer by_tap;
  if (layout.method == Method::kMinimal) {
    PackBias(weights, layout.filters.columns, rest);
    const size_t filters = layout.filters.columns * layout.filters.channels;
    float* const values = by_tap.Reserve<float>(9 * filters);
    TransposeMatrices(threads, weights.values, 1, filters, 9, values);
    source.values = values;
  }
  const auto pack = layout.method == Method::kMinimal ? PackMinimal : PackPatches;
  if (layout.parts == 1) return pack(threads, layout, source, 0, packed);
  threads.ParallelFor(layout.parts, [&](size_t part) {
    pack(CallingThread(), layout, source, part, packed + part * layout.part_bytes);
  });
}

}  // namespace ingot::kernels
