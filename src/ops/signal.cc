// Operators on signals: Fourier transforms and the mel scale.

#include <cmath>
#include <complex>

#include "graph/tensors.h"
#include "ops/fourier.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

using Complex = Fourier::Complex;
using Line = Fourier::Line;

// A signal's last axis has a real number, or a complex one's two parts.
void RequireSignal(const Operand& x, size_t least_rank, size_t most_rank) {
  RequireReals(x.dtype);
  RequireRank(x, least_rank, most_rank);
  if (Differ(x.shape.back(), 1) && Differ(x.shape.back(), 2))
    throw DataError("the last axis of {} must be of size 1 or 2", x);
}

Line NumbersOf(const Operand& x) {
  const Tensor wide = Converted(x.View(), DType::kFloat64);
  const auto parts = wide.elements<double>();
  Line numbers;
  for (size_t i = 0, step = x.shape.back().value(); i < parts.size(); i += step)
    numbers.emplace_back(parts[i], step == 2 ? parts[i + 1] : 0);
  return numbers;
}

void Put(Complex number, const Operand& out, size_t index) {
  const size_t parts = out.shape.back().value();
  Convert(DType::kFloat64, &number, parts, out.dtype,
          out.data + index * parts * ByteSize(out.dtype));
}

Dim PositiveScalar(const Operand& given, std::string_view what) {
  RequireOne(given, what);
  const Dim number = DimsOf(given)[0];
  if (number.Most() < 1) throw DataError("{} must be positive, but is {}", what, number);
  return number;
}

Dim HalfSpectrum(const Dim& length) {
  return length.is_concrete() ? length.value() / 2 + 1 : Dim::Unknown();
}

struct Dft {
  int64_t listed_axis;
  bool inverse;
  bool one_sided;

  explicit Dft(const Node& node)
      : listed_axis(node.Int("axis", node.opset < 20 ? 1 : -2)),
        inverse(node.Int("inverse", 0) != 0),
        one_sided(node.Int("onesided", 0) != 0) {}
  size_t Along(Inputs in) const {
    if (in.Find(2) != nullptr) RequireOne(in[2], "the axis");
    const size_t along = Axis(in.Find(2) != nullptr ? IntsOf(in[2])[0] : listed_axis, in[0].rank());
    if (along + 1 == in[0].rank()) throw DataError("the last axis holds the parts of a number");
    return along;
  }
  Dim Length(Inputs in) const {
    if (in.Find(1) != nullptr) return PositiveScalar(in[1], "the length");
    const Dim size = in[0].shape[Along(in)];
    const Dim length = inverse && one_sided ? (size + -1) * 2 : size;
    if (length.Most() < 1) throw DataError("the signal is empty");
    return length;
  }
  void Infer(Inputs in, Outputs out) const {
    RequireSignal(in[0], 2, SIZE_MAX);
    out[0].Set(in[0].dtype, in[0].shape);
    out[0].shape[Along(in)] = one_sided && !inverse ? HalfSpectrum(Length(in)) : Length(in);
    out[0].shape.back() = one_sided && inverse ? 1 : 2;
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t along = Along(in);
    const size_t length = Length(in).value();
    const size_t given = in[0].size(along);
    const size_t wanted = out[0].size(along);
    const size_t inner = in[0].count(along + 1, in[0].rank() - 1);
    const Line numbers = NumbersOf(in[0]);
    const Fourier fourier(length, inverse);
    threads.ParallelFor(in[0].count(0, along) * inner, [&](size_t line) {
      Line signal(length);
      for (size_t i = 0; i < std::min(given, length); ++i)
        signal[i] = numbers[(line / inner * given + i) * inner + line % inner];
      for (size_t i = length / 2 + 1; i < length && inverse && one_sided; ++i)
        signal[i] = std::conj(signal[length - i]);
      const Line spectrum = fourier(signal);
      for (size_t i = 0; i < wanted; ++i)
        Put(spectrum[i] / static_cast<double>(inverse ? length : 1), out[0],
            (line / inner * wanted + i) * inner + line % inner);
    });
  }
};

// Inputs: the signal, the step between frames, a window, the length of a frame.
struct Stft {
  bool one_sided;

  explicit Stft(const Node& node) : one_sided(node.Int("onesided", 1) != 0) {}
  // PyTorch exports a real signal without its last axis.
  static Operand Signal(Inputs in) {
    Operand signal = in[0];
    if (signal.rank() == 2) signal.shape.push_back(1);
    return signal;
  }
  static Dim Length(Inputs in) {
    if (in.Find(3) == nullptr) return in.Find(2) != nullptr ? Count(in[2].shape) : in[0].shape[1];
    const Dim length = PositiveScalar(in[3], "the length of a frame");
    return in.Find(2) != nullptr
               ? Agreed(Count(in[2].shape), length, "the lengths of the window and a frame")
               : length;
  }
  void Infer(Inputs in, Outputs out) const {
    RequireSignal(Signal(in), 3, 3);
    const Dim step = PositiveScalar(in[1], "the step");
    const Dim length = Length(in);
    const Dim spare = in[0].shape[1] + length * -1;
    if (spare.Most() < 0 || length == 0) throw DataError("{} has no frame of {}", in[0], length);
    const Dim frames = spare.is_concrete() && step.is_concrete() ? spare.value() / step.value() + 1
                                                                 : Dim::Unknown();
    out[0].Set(in[0].dtype, {in[0].shape[0], frames, one_sided ? HalfSpectrum(length) : length, 2});
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t length = Length(in).value();
    const size_t step = IntsOf(in[1])[0];
    const size_t frames = out[0].size(1);
    const Line numbers = NumbersOf(Signal(in));
    const Tensor window =
        in.Find(2) != nullptr ? Converted(in[2].View(), DType::kFloat64) : Tensor();
    const Fourier fourier(length, /*inverse=*/false);
    threads.ParallelFor(out[0].count(0, 2), [&](size_t frame) {
      const Complex* first = &numbers[frame / frames * in[0].size(1) + frame % frames * step];
      Line signal(first, first + length);
      for (size_t i = 0; i < window.elements<double>().size(); ++i)
        signal[i] *= window.elements<double>()[i];
      const Line spectrum = fourier(signal);
      for (size_t i = 0; i < out[0].size(2); ++i)
        Put(spectrum[i], out[0], frame * out[0].size(2) + i);
    });
  }
};

// Inputs: the number of bands, the transform's length, the sample rate, the lowest and highest
// hertz.
struct MelWeightMatrix {
  DType dtype;

  explicit MelWeightMatrix(const Node& node)
      : dtype(DTypeNumbered(node.Int("output_datatype", 1))) {}
  void Infer(Inputs in, Outputs out) const {
    PositiveScalar(in[2], "the sample rate");
    out[0].Set(dtype, {HalfSpectrum(PositiveScalar(in[1], "the length")),
                       PositiveScalar(in[0], "the number of bands")});
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const size_t bands = out[0].size(1);
    const auto number = [&](size_t input) { return in[input].Number().value_or(NAN); };
    const auto mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
    const auto bin = [&](size_t edge) {
      const double place = mel(number(3)) + (mel(number(4)) - mel(number(3))) *
                                                static_cast<double>(edge) /
                                                static_cast<double>(bands + 2);
      const double found =
          std::floor((number(1) + 1) * 700 * (std::pow(10, place / 2595) - 1) / number(2));
      if (!(found >= 0 && found <= static_cast<double>(out[0].size(0))))
        throw DataError("the edges lie outside the spectrum");
      return static_cast<size_t>(found);
    };
    std::vector<double> weights(out[0].count());
    for (size_t band = 0; band < bands; ++band) {
      const size_t low = bin(band), centre = bin(band + 1), high = bin(band + 2);
      for (size_t j = low; j < std::min(std::max(high, centre + 1), out[0].size(0)); ++j) {
        const auto ratio = [](size_t a, size_t b) {
          return static_cast<double>(a) / static_cast<double>(b);
        };
        weights[j * bands + band] = j == centre  ? 1
                                    : j < centre ? ratio(j - low, centre - low)
                                                 : ratio(high - j, high - centre);
      }
    }
    Convert(DType::kFloat64, weights.data(), weights.size(), dtype, out[0].data);
  }
};

}  // namespace

void AddSignal(Registry& registry) {
  registry.Add<Dft>("DFT");
  registry.Add<Stft>("STFT");
  registry.Add<MelWeightMatrix>("MelWeightMatrix");
}

}  // namespace ingot
