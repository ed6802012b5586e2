#include "kernels/convolution.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/buffer.h"
#include "kernels/channelwise.h"
#include "kernels/transpose.h"
#include "support.h"

namespace ingot::kernels {
namespace {

using Method = ConvolutionLayout::Method;

// Two square images, with the same window on both axes.
struct Problem {
  const char* what;
  Method method;
  size_t channels, columns, groups;
  int64_t size, taps, stride, dilation, padding;
  bool transposed = false;
  float slope = 1;

  WindowAxes Axes() const {
    const int64_t span = (taps - 1) * dilation + 1;
    const int64_t steps = transposed ? (size - 1) * stride + span - 2 * padding
                                     : (size + 2 * padding - span) / stride + 1;
    return WindowAxes(2, {taps, stride, dilation, size, steps, padding, padding});
  }
  size_t OutCount() const { return 2 * Total(Axes(), &WindowAxis::steps) * columns; }
  std::vector<float> In() const { return RandomFloats(2 * size * size * channels); }
  std::vector<float> Weights() const {
    const size_t length = channels / groups * taps * taps;
    return RandomFloats(columns * length, 1 / std::sqrt(static_cast<float>(length)), 2);
  }

  std::vector<float> Run(Compute compute, Threads& threads) const {
    const ConvolutionLayout layout(compute, {Axes(), channels, columns, groups, transposed, slope});
    EXPECT_EQ(layout.method, method) << what;
    const auto in = In();
    const auto weights = Weights();
    const auto bias = RandomFloats(columns, 1, 3);
    const auto added = RandomFloats(OutCount(), 1, 4);
    const auto mean = RandomFloats(channels, 0.1f, 5);
    Buffer buffer;
    std::byte* packed = buffer.Reserve(layout.bytes);
    PackFilters(threads, layout,
                {.values = weights.data(), .bias = bias.data(), .input_mean = mean.data()}, packed);
    std::vector<float> out(OutCount() + 1, NAN);
    const float* residual = transposed ? nullptr : added.data();
    Convolve(threads, layout,
             {in.data(), 2, Axes(), packed, out.data(), Activation::kRelu, residual, residual});
    EXPECT_TRUE(std::isnan(out.back())) << what << " wrote past the end";
    out.pop_back();
    return out;
  }

  // The place in the input that a tap takes to an output, or -1.
  int64_t Source(int64_t step, int64_t tap) const {
    const int64_t place = transposed ? step + padding - tap * dilation
                                     : (step * stride + tap * dilation - padding) * stride;
    return place >= 0 && place % stride == 0 && place / stride < size ? place / stride : -1;
  }

  std::vector<float> Expected() const {
    const auto in = In();
    const auto weights = Weights();
    const auto bias = RandomFloats(columns, 1, 3);
    std::vector<float> out = RandomFloats(OutCount(), 1, 4);
    const size_t steps = Axes()[0].steps;
    const size_t depth = channels / groups;
    const size_t width = columns / groups;
    for (size_t i = 0; i < out.size(); ++i) {
      const size_t column = i % columns;
      const size_t pixel = i / columns;
      double sum = bias[column];
      for (int64_t tap = 0; tap < taps * taps; ++tap) {
        const int64_t y = Source(pixel / steps % steps, tap / taps);
        const int64_t x = Source(pixel % steps, tap % taps);
        for (size_t k = 0; k < depth && y >= 0 && x >= 0; ++k) {
          const size_t channel = column / width * depth + k;
          const double value =
              in[((pixel / steps / steps * size + y) * size + x) * channels + channel];
          const size_t filter = transposed ? channel * width + column % width : column * depth + k;
          sum += (value < 0 ? value * slope : value) * weights[filter * taps * taps + tap];
        }
      }
      const double added = transposed ? 0 : out[i];
      out[i] = static_cast<float>(std::max(sum + added, 0.0) + added);
    }
    return out;
  }
};

const Problem kProblems[] = {
    {"pointwise", Method::kPatches, 33, 70, 1, 9, 1, 1, 1, 0},
    {"a stem", Method::kPatches, 3, 20, 1, 21, 7, 2, 1, 3},
    {"long patches, one filter", Method::kPatches, 70, 1, 1, 8, 4, 1, 1, 1},
    {"dilated and leaky", Method::kPatches, 17, 32, 1, 11, 3, 1, 3, 4, false, 0.1f},
    {"wide groups", Method::kPatches, 24, 111, 3, 7, 3, 1, 1, 1},
    {"groups of more than a vector", Method::kNarrowGroups, 24, 51, 3, 7, 3, 1, 1, 1},
    {"narrow groups", Method::kNarrowGroups, 48, 48, 12, 7, 3, 2, 1, 1},
    {"minimal, even", Method::kMinimal, 64, 48, 1, 18, 3, 1, 1, 1},
    {"minimal, odd and small", Method::kMinimal, 49, 67, 1, 7, 3, 1, 1, 0},
    {"depthwise", Method::kDepthwise, 119, 119, 119, 9, 5, 2, 1, 2},
    {"transposed", Method::kPatches, 20, 9, 1, 8, 4, 2, 1, 1, true},
    {"transposed, with gaps", Method::kPatches, 8, 12, 4, 5, 2, 3, 2, 0, true},
    {"transposed and dilated", Method::kPatches, 5, 5, 1, 5, 3, 2, 4, 3, true},
};

TEST(Convolution, MatchesPlainLoopsWhateverTheThreads) {
  for (const Problem& problem : kProblems) {
    const std::vector<float> expected = problem.Expected();
    for (const auto& [compute, tolerance] :
         {std::pair(Compute::kFp32, 1e-5f), {Compute::kInt16, 4e-3f}, {Compute::kInt8, 0.15f}}) {
      const std::vector<float> found = problem.Run(compute, CallingThread());
      for (size_t i = 0; i < found.size(); ++i)
        ASSERT_NEAR(found[i], expected[i], tolerance) << problem.what << " in " << Name(compute);
      EXPECT_EQ(problem.Run(compute, *SharedPool(3)), found) << problem.what;
    }
  }
}

TEST(Pooling, MatchesPlainLoops) {
  // Windows of 3 over 4 places, with 1 of padding before them.
  const WindowAxes axes{{.taps = 3, .stride = 2, .size = 4, .steps = 2, .before = 1}};
  for (const size_t channels : kLengths) {
    const std::vector<float> in = RandomFloats(4 * channels);
    const auto pooled = [&](Pooling pooling) {
      std::vector<float> out(2 * channels);
      PoolChannels(CallingThread(), {pooling, in.data(), 1, axes, channels, out.data()});
      return out;
    };
    const auto most = pooled(Pooling::kMax);
    const auto mean = pooled(Pooling::kMean);
    const auto padded = pooled(Pooling::kMeanWithPadding);
    for (size_t c = 0; c < channels; ++c) {
      const auto x = [&](size_t place) { return in[place * channels + c]; };
      EXPECT_EQ(most[c], std::max(x(0), x(1)));
      EXPECT_EQ(most[channels + c], std::max({x(1), x(2), x(3)}));
      EXPECT_EQ(mean[c], (x(0) + x(1)) / 2);
      EXPECT_EQ(padded[c], (x(0) + x(1)) / 3);
    }
  }
}

TEST(Transpose, MovesEveryElement) {
  for (const size_t rows : kLengths) {
    for (const size_t columns : {1, 17, 130}) {
      const std::vector<float> in = RandomFloats(2 * rows * columns);
      std::vector<float> out(in.size());
      TransposeMatrices(*SharedPool(2), in.data(), 2, rows, columns, out.data());
      for (size_t i = 0; i < in.size(); ++i)
        ASSERT_EQ(out[(i / columns / rows * columns + i % columns) * rows + i / columns % rows],
                  in[i]);
    }
  }
}

}  // namespace
}  // namespace ingot::kernels
