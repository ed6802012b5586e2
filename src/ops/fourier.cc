#include "ops/fourier.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <bit>
#include <numbers>

namespace ingot {
namespace {

// Splitting by a prime factor costs that many products for each element.
constexpr size_t kLargestFactor = 128;

bool HasLargeFactor(size_t length) {
  for (size_t factor = 2; factor <= kLargestFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

}  // namespace

// Bluestein's identity, 2jk = j^2 + k^2 - (k - j)^2, makes the transform a convolution with a
// chirp. That may be padded to a power of two.
Fourier::Fourier(size_t length, bool inverse)
    : roots_(HasLargeFactor(length) ? std::bit_ceil(2 * length) : length) {
  const auto root = [&](size_t k, size_t order) {
    return std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(k) /
                               static_cast<double>(order));
  };
  for (size_t k = 0; k < roots_.size(); ++k) roots_[k] = root(k, roots_.size());
  if (roots_.size() == length) return;
  Line filter(roots_.size());
  for (size_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
    chirp_.push_back(root(square, 2 * length));
    filter[k] = filter[(filter.size() - k) % filter.size()] =
        std::conj(chirp_[k]) / static_cast<double>(filter.size());
  }
  filter_spectrum_ = Direct(filter);
}

Fourier::Line Fourier::operator()(const Line& signal) const {
  if (chirp_.empty()) return Direct(signal);
  Line line(roots_.size());
  std::ranges::transform(signal, chirp_, line.begin(), std::multiplies());
  std::ranges::transform(Direct(line), filter_spectrum_, line.begin(), std::multiplies());
  // A second transform undoes the first, but reverses the order.
  line = Direct(line);
  Line spectrum(signal.size());
  for (size_t k = 0; k < spectrum.size(); ++k)
    spectrum[k] = chirp_[k] * line[(line.size() - k) % line.size()];
  return spectrum;
}

Fourier::Line Fourier::Direct(const Line& signal) const {
  Line spectrum(signal.size());
  Split(signal.data(), 1, signal.size(), spectrum.data());
  return spectrum;
}

// Cooley and Tukey's recursion on the smallest factor of the length.
void Fourier::Split(const Complex* in, size_t stride, size_t length, Complex* out) const {
  if (length == 1) return void(*out = *in);
  size_t factor = 2;
  while (length % factor != 0) ++factor;
  const size_t part = length / factor;
  for (size_t r = 0; r < factor; ++r) Split(in + r * stride, stride * factor, part, out + r * part);
  absl::InlinedVector<Complex, 8> column(factor);
  for (size_t k = 0; k < part; ++k) {
    for (size_t r = 0; r < factor; ++r) column[r] = out[r * part + k];
    for (size_t place = k; place < length; place += part) {
      Complex sum = column[0];
      for (size_t r = 1; r < factor; ++r) sum += column[r] * roots_[r * place % length * stride];
      out[place] = sum;
    }
  }
}

}  // namespace ingot
