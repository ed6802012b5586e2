// 3x3 convolution by Winograd's minimal filtering, F(2x2, 3x3). Each cell of 2x2 outputs reads 4x4
// pixels d, and is A' [(G g G') * (B' d B)] A. The sum over channels makes each of the 16 elements
// a matrix product. B and A hold only 0 and +-1, so little precision is lost; larger cells lose
// more than int16 can spare.

#include <array>
#include <vector>

#include "base/buffer.h"
#include "kernels/convolution.h"
#include "kernels/linear.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/minimal_filtering.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// One element of B' d B for each cell, given the 16 pixels of each.
void TransformInput(const float* const* pixels, size_t element, size_t channels,
                    const RowBlock& block) {
  struct Pair {
    size_t first;
    size_t second;
    float sign;
  };
  static constexpr std::array<Pair, 4> kB = {{{0, 2, -1}, {1, 2, 1}, {2, 1, -1}, {1, 3, -1}}};
  const Pair y = kB[element / 4];
  const Pair x = kB[element % 4];
  const Floats y_sign = Splat(y.sign);
  const Floats x_sign = Splat(x.sign);
  for (size_t r = 0; r < block.rows; ++r, pixels += 16) {
    const float* const a = pixels[4 * y.first + x.first];
    const float* const b = pixels[4 * y.first + x.second];
    const float* const c = pixels[4 * y.second + x.first];
    const float* const d = pixels[4 * y.second + x.second];
    float* const row = block.values + r * block.stride;
    ForEachVector(channels, [&](size_t i, size_t lanes) HWY_ATTR {
      const Floats upper = hn::MulAdd(Load(b + i, lanes), x_sign, Load(a + i, lanes));
      const Floats lower = hn::MulAdd(Load(d + i, lanes), x_sign, Load(c + i, lanes));
      Store(hn::MulAdd(lower, y_sign, upper), row + i, lanes);
    });
  }
}

// A' m A for one cell, whose elements are `stride` apart. `places` are those of its four outputs,
// or negative for those past the edge.
void TransformOutput(const Convolution& given, const float* m, size_t stride, const float* bias,
                     size_t columns, std::array<int64_t, 4> places) {
  const Ending ending{given.addend, given.residual, given.out};
  WithActivation(given.activation, [&]<Activation kActivation>() HWY_ATTR {
    ForEachVector(columns, [&](size_t c, size_t lanes) HWY_ATTR {
      Floats halves[2][4];
#pragma GCC unroll 4
      for (size_t x = 0; x < 4; ++x) {
        const auto at = [&](size_t y)
                            HWY_ATTR { return Load(m + (4 * y + x) * stride + c, lanes); };
        halves[0][x] = at(0) + at(1) + at(2);
        halves[1][x] = at(1) - at(2) - at(3);
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        if (places[i] < 0) continue;
        const Floats* h = halves[i / 2];
        const Floats sum = i % 2 == 0 ? h[0] + h[1] + h[2] : h[1] - h[2] - h[3];
        ending.Store<kActivation>(sum + Load(bias + c, lanes), places[i] * columns + c, lanes);
      }
    });
  });
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {
namespace {

class Cells {
 public:
  Cells(const ConvolutionLayout& layout, const Convolution& job)
      : layout_(layout), job_(job), zeros_(layout.filters.channels) {
    for (const WindowAxis& axis : job.axes) {
      inputs_.push_back({4, 2, 1, axis.size, DivideUp(axis.steps, 2), axis.before});
      outputs_.push_back({2, 2, 1, axis.steps, DivideUp(axis.steps, 2)});
    }
  }

  size_t count() const { return job_.batch * Total(inputs_, &WindowAxis::steps); }

  void Convolve(Threads& threads, size_t first, size_t count) const {
    const size_t columns = layout_.filters.columns;
    // The extra line keeps a cell's 16 elements from falling into one set of the cache.
    const size_t stride = RoundUp(count * columns, 1024) + kCacheLine / sizeof(float);
    thread_local Buffer pixel_buffer;
    thread_local Buffer product_buffer;
    const float** const pixels = pixel_buffer.Reserve<const float*>(16 * count);
    float* const products = product_buffer.Reserve<float>(16 * stride);
    std::fill_n(pixels, 16 * count, zeros_.data());
    WindowWalk walk(inputs_, first);
    for (size_t cell = 0; cell < count; ++cell, walk.Next()) {
      walk.ForEachTap([&](size_t pixel, size_t tap) {
        pixels[16 * cell + tap] = job_.in + pixel * zeros_.size();
      });
    }
    threads.ParallelRanges(16, 1, [&](size_t low, size_t high) {
      for (size_t element = low; element < high; ++element) {
        const auto transform = [&](size_t cell, const RowBlock& block) {
          INGOT_DISPATCH(TransformInput)(pixels + 16 * cell, element, zeros_.size(), block);
        };
        const RowSource source = transform;
        Multiply(CallingThread(), layout_.part,
                 {.rows = count,
                  .weights = Weights(element),
                  .out = products + element * stride,
                  .next_weights = Weights((element + 1) % 16),
                  .source = &source});
      }
    });
    threads.ParallelRanges(count, 4, [&](size_t low, size_t high) {
      const auto transform = INGOT_DISPATCH(TransformOutput);
      WindowWalk out(outputs_, first + low);
      for (size_t cell = low; cell < high; ++cell, out.Next()) {
        std::array<int64_t, 4> places{-1, -1, -1, -1};
        out.ForEachTap([&](int64_t pixel, size_t tap) { places[tap] = pixel; });
        transform(job_, products + cell * columns, stride,
                  reinterpret_cast<const float*>(Weights(16)), columns, places);
      }
    });
  }

 private:
  const std::byte* Weights(size_t element) const {
    return job_.weights + element * layout_.part_bytes;
  }

  const ConvolutionLayout& layout_;
  const Convolution& job_;
  std::vector<float> zeros_;
  WindowAxes inputs_;
  WindowAxes outputs_;
};

}  // namespace

void ConvolveMinimally(Threads& threads, const ConvolutionLayout& layout, const Convolution& job) {
  // Enough to pay for reading the weights, and few enough that their products stay in cache.
  constexpr size_t kCellsPerBlock = 60;
  const Cells cells(layout, job);
  const size_t count = cells.count();
  size_t blocks = DivideUp(count, kCellsPerBlock);
  const bool shares_blocks = blocks < threads.count();
  if (!shares_blocks) blocks = RoundUp(blocks, threads.count());
  (shares_blocks ? CallingThread() : threads).ParallelFor(blocks, [&](size_t block) {
    const size_t first = count * block / blocks;
    cells.Convolve(shares_blocks ? threads : CallingThread(), first,
                   count * (block + 1) / blocks - first);
  });
}

}  // namespace ingot::kernels
#endif
