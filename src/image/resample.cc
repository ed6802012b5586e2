#include "image/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/sizes.h"

namespace ingot {
namespace {

using kernels::PixelTaps;

constexpr int32_t kOne = 1 << kernels::kPixelWeightBits;
constexpr size_t kLeastRowsPerThread = 32;

double Sinc(double x) {
  const double angle = x * std::numbers::pi;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

double Support(Filter filter) {
  return std::array{0.0, 3.0, 1.0, 2.0, 0.5, 1.0}.at(static_cast<size_t>(filter));
}

double Weight(Filter filter, double offset) {
  const double x = std::abs(offset);
  if (filter == Filter::kBox) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  if (x >= Support(filter)) return 0;
  if (filter == Filter::kBilinear) return 1 - x;
  if (filter == Filter::kLanczos) return Sinc(x) * Sinc(x / 3);
  if (filter == Filter::kHamming) return Sinc(x) * (0.54f + 0.46f * std::cos(x * std::numbers::pi));
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

// When shrinking, the filter widens to cover all the pixels that an output stands for.
PixelTaps TapsAround(Filter filter, double centre, double scale, size_t size) {
  const double widening = std::max(scale, 1.0);
  const double reach = Support(filter) * widening;
  const auto first = static_cast<size_t>(std::max(centre - reach + 0.5, 0.0));
  const size_t end = std::min(static_cast<size_t>(std::floor(centre + reach + 0.5)), size);
  std::vector<double> weights(end - first);
  for (size_t i = first; i < end; ++i)
    weights[i - first] = Weight(filter, (static_cast<double>(i) - centre + 0.5) * (1 / widening));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  PixelTaps taps{first, std::vector<int32_t>(weights.size())};
  for (size_t i = 0; i < weights.size() && total != 0; ++i)
    taps.weights[i] = static_cast<int32_t>(std::lround(weights[i] / total * kOne));
  return taps;
}

std::vector<PixelTaps> TapsOf(Filter filter, size_t size, Extent extent) {
  const auto resized = static_cast<int64_t>(extent.resized);
  const double scale = static_cast<double>(size) / static_cast<double>(resized);
  const int64_t first = -DivideUp(static_cast<int64_t>(extent.kept) - resized, 2);
  // For the nearest pixel, Pillow adds the steps up, which decides the ties.
  double walked = scale / 2;
  for (int64_t i = 0; i < first && filter == Filter::kNearest; ++i) walked += scale;
  std::vector<PixelTaps> all;
  for (int64_t i = first; all.size() < extent.kept; ++i) {
    if (i < 0 || i >= resized) {
      all.push_back({i < 0 ? 0 : size - 1, {0}});
    } else if (filter == Filter::kNearest) {
      all.push_back({std::min(static_cast<size_t>(walked), size - 1), {kOne}});
      walked += scale;
    } else {
      all.push_back(TapsAround(filter, (static_cast<double>(i) + 0.5) * scale, scale, size));
    }
  }
  return all;
}

// Of `count` rows from `first` on.
Picture MixedAcross(Threads& threads, const Picture& picture, std::vector<PixelTaps> across,
                    size_t first, size_t count) {
  for (PixelTaps& taps : across) taps = kernels::ForEachByte(taps);
  Picture mixed(across.size(), count);
  threads.ParallelRanges(count, kLeastRowsPerThread, [&](size_t low, size_t high) {
    for (size_t y = low; y < high; ++y)
      kernels::MixPixels(across, picture.pixel(0, first + y), mixed.pixel(0, y));
  });
  return mixed;
}

Picture MixedDown(Threads& threads, const Picture& picture, std::span<const PixelTaps> down) {
  Picture mixed(picture.width(), down.size());
  threads.ParallelRanges(down.size(), kLeastRowsPerThread, [&](size_t low, size_t high) {
    for (size_t y = low; y < high; ++y)
      kernels::MixRows(down[y], picture.pixel(0, 0), {mixed.pixel(0, y), mixed.row_bytes()});
  });
  return mixed;
}

}  // namespace

Picture Resample(Threads& threads, const Picture& picture, Filter filter, Extent across,
                 Extent down) {
  std::vector<PixelTaps> columns = TapsOf(filter, picture.width(), across);
  std::vector<PixelTaps> rows = TapsOf(filter, picture.height(), down);
  // Each pass rounds to bytes, so their order matters. Pillow 13 goes down first if the rows that
  // it loses are more than twice the columns.
  if (picture.height() >
      down.resized + 2 * (picture.width() - std::min(picture.width(), across.resized)))
    return MixedAcross(threads, MixedDown(threads, picture, rows), std::move(columns), 0,
                       down.kept);
  const size_t first = rows.front().first;
  const size_t end = rows.back().first + rows.back().weights.size();
  for (PixelTaps& taps : rows) taps.first -= first;
  return MixedDown(threads, MixedAcross(threads, picture, std::move(columns), first, end - first),
                   rows);
}

}  // namespace ingot
