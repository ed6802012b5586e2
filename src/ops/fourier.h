#pragma once

#include <complex>
#include <vector>

namespace ingot {

// The discrete Fourier transform, in double precision and n log n time at any length. The inverse
// is not divided by the length.
class Fourier {
 public:
  using Complex = std::complex<double>;
  using Line = std::vector<Complex>;

  Fourier(size_t length, bool inverse);

  Line operator()(const Line& signal) const;

 private:
  Line Direct(const Line& signal) const;
  void Split(const Complex* in, size_t stride, size_t length, Complex* out) const;

  Line roots_;
  // Only for a length with a large prime factor.
  Line chirp_;
  Line filter_spectrum_;
};

}  // namespace ingot
