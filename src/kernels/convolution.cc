// Convolution as a product of the input's patches with the filters.

#include "kernels/convolution.h"

#include <algorithm>

#include "base/buffer.h"
#include "kernels/linear.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/convolution.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

template <bool kIsLeaky>
HWY_INLINE void Copy(const float* from, size_t count, float* to, Floats slope) {
  const auto copy = [&](size_t i, size_t lanes) HWY_ATTR {
    const Floats x = Load(from + i, lanes);
    Store(kIsLeaky ? hn::IfThenElse(x < Splat(0), x * slope, x) : x, to + i, lanes);
  };
  if (count < kLanes) return copy(0, count);
  // A last vector that overlaps the one before is cheaper than one with a mask.
  for (size_t i = 0; i + kLanes < count; i += kLanes) copy(i, kLanes);
  copy(count - kLanes, kLanes);
}

// Writes the patches from `first` on, with zeros for the padding. `in` is at the part's channels.
template <bool kIsLeaky>
HWY_FLATTEN void Gather(const ConvolutionLayout& layout, const WindowAxes& axes, const float* in,
                        size_t first, const RowBlock block) {
  const size_t pixel_stride = layout.filters.channels;
  const size_t channels = pixel_stride / layout.parts;
  const Floats slope = Splat(layout.filters.input_slope);
  const bool taps_adjoin = axes.back().dilation == 1 && layout.parts == 1;
  const size_t step = axes.back().stride * pixel_stride;
  const auto all_taps = static_cast<int64_t>(Total(axes, &WindowAxis::taps));
  WindowWalk walk(axes, first);
  for (size_t r = 0, rows = 0; r < block.rows; r += rows, walk.Next(rows)) {
    rows = std::min<size_t>(walk.Alike(), block.rows - r);
    float* const row = block.values + r * block.stride;
    for (size_t i = 0; i < rows && walk.Count(false) < all_taps; ++i)
      std::fill_n(row + i * block.stride, layout.part.channels, 0.0f);
    const auto [first_tap, end_tap] = walk.taps();
    const int64_t together = taps_adjoin ? end_tap - first_tap : 1;
    for (const WindowWalk::Line& line : walk.lines()) {
      for (int64_t tap = first_tap; tap < end_tap; tap += together) {
        const float* from = in + (line.pixel + walk.Place(tap)) * pixel_stride;
        float* to = row + (line.tap + tap) * channels;
        for (size_t i = 0; i < rows; ++i, from += step, to += block.stride)
          Copy<kIsLeaky>(from, together * channels, to, slope);
      }
    }
  }
}

void GatherPatches(const ConvolutionLayout& layout, const WindowAxes& axes, const float* in,
                   size_t first, const RowBlock& block) {
  (layout.filters.input_slope != 1 ? Gather<true> : Gather<false>)(layout, axes, in, first, block);
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {
namespace {

// Gives `rows` rows of the output, from the window `first` on, each with the columns of all parts.
void MultiplyPatches(Threads& threads, const ConvolutionLayout& layout, const Convolution& job,
                     size_t first, size_t rows) {
  const auto is_identity = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.before == 0 && axis.steps == axis.size;
  };
  const bool is_pointwise = layout.parts == 1 && layout.filters.input_slope == 1 &&
                            std::ranges::all_of(job.axes, is_identity);
  const auto multiply = [&](Threads& inner, size_t part) {
    const float* in = job.in + part * (layout.filters.channels / layout.parts);
    const auto gather = [&](size_t row, const RowBlock& block) {
      INGOT_DISPATCH(GatherPatches)(layout, job.axes, in, first + row, block);
    };
    const RowSource source = gather;
    const auto of_part = [&](auto* matrix) {
      return matrix != nullptr ? matrix + part * layout.part.columns : nullptr;
    };
    Multiply(inner, layout.part,
             {.in = is_pointwise ? in + first * layout.filters.channels : nullptr,
              .rows = rows,
              .weights = job.weights + part * layout.part_bytes,
              .out = of_part(job.out),
              .activation = job.activation,
              .residual = of_part(job.residual),
              .addend = of_part(job.addend),
              .source = is_pointwise ? nullptr : &source,
              .out_stride = layout.parts * layout.part.columns});
  };
  if (layout.parts >= 2 * threads.count()) {
    return threads.ParallelFor(layout.parts, [&](size_t part) { multiply(CallingThread(), part); });
  }
  for (size_t part = 0; part < layout.parts; ++part) multiply(threads, part);
}

int64_t DivideDown(int64_t value, int64_t divisor) { return -DivideUp(-value, divisor); }

// Each step of the ordinary convolution gives a cell of the output, `stride` wide on each axis. So
// its windows over the output, of one tap for each phase, say where the columns go.
void ConvolveTransposed(Threads& threads, const ConvolutionLayout& layout, const Convolution& job) {
  constexpr size_t kBytesPerThread = size_t{512} << 10;
  constexpr size_t kLeastRows = 96;
  Convolution ordinary{job.in, job.batch, layout.patch, job.weights, nullptr, job.activation};
  WindowAxes cells;
  for (size_t i = 0; i < job.axes.size(); ++i) {
    const WindowAxis& axis = job.axes[i];
    WindowAxis& patch = ordinary.axes[i];
    const int64_t first = DivideDown(axis.before, axis.stride);
    patch.size = axis.size;
    patch.steps = DivideUp(axis.before + axis.steps, axis.stride) - first;
    patch.before = (patch.taps - 1) * patch.dilation - first;
    cells.push_back(
        {axis.stride, axis.stride, 1, axis.steps, patch.steps, axis.before - first * axis.stride});
  }
  const size_t width = layout.parts * layout.part.columns;
  const size_t columns = layout.filters.columns / layout.parts;
  const size_t rows = job.batch * Total(cells, &WindowAxis::steps);
  const size_t most_rows =
      threads.count() * std::max(kBytesPerThread / sizeof(float) / width, kLeastRows);
  const size_t blocks = DivideUp(rows, most_rows);
  thread_local Buffer buffer;
  ordinary.out = buffer.Reserve<float>(DivideUp(rows, blocks) * width);
  for (size_t block = 0; block < blocks; ++block) {
    const size_t first = rows * block / blocks;
    const size_t count = rows * (block + 1) / blocks - first;
    MultiplyPatches(threads, layout, ordinary, first, count);
    threads.ParallelRanges(count, kLeastRows / 2, [&](size_t low, size_t high) {
      WindowWalk walk(cells, first + low);
      for (size_t row = low; row < high; ++row, walk.Next()) {
        walk.ForEachTap([&](size_t pixel, size_t phase) {
          for (size_t part = 0; part < layout.parts; ++part) {
            std::copy_n(ordinary.out + row * width + (part * layout.phases + phase) * columns,
                        columns, job.out + pixel * layout.filters.columns + part * columns);
          }
        });
      }
    });
  }
}

}  // namespace

void Convolve(Threads& threads, const ConvolutionLayout& layout, const Convolution& job) {
  using enum ConvolutionLayout::Method;
  if (layout.method == kDepthwise) return ConvolveDepthwise(threads, layout, job);
  if (layout.method == kNarrowGroups) return ConvolveNarrowGroups(threads, layout, job);
  if (layout.method == kMinimal) return ConvolveMinimally(threads, layout, job);
  if (layout.filters.transposed) return ConvolveTransposed(threads, layout, job);
  MultiplyPatches(threads, layout, job, 0, job.batch * Total(job.axes, &WindowAxis::steps));
}

}  // namespace ingot::kernels
#endif
