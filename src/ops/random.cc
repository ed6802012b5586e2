// Operators that draw random numbers. With a seed, a session's runs give the same series each time.

#include <mutex>
#include <random>

#include "graph/tensors.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

class Source {
 public:
  explicit Source(const Node& node) : state_(std::make_shared<State>()) {
    const auto seed = node.attributes.find("seed");
    if (seed == node.attributes.end()) {
      state_->engine.seed(std::random_device()());
    } else if (const auto* whole = std::get_if<int64_t>(&seed->second)) {
      state_->engine.seed(*whole);
    } else {
      state_->engine.seed(std::bit_cast<uint32_t>(node.Float("seed")));
    }
  }

  // From 0 up to 1, with 53 bits: the series that NumPy, and so ONNX's reference, draws.
  std::vector<double> Uniform(size_t count) const {
    const std::scoped_lock lock(state_->mutex);
    std::vector<double> numbers(count);
    for (double& number : numbers) {
      const uint64_t high = state_->engine() >> 5;
      number = static_cast<double>(high << 26 | state_->engine() >> 6) * 0x1p-53;
    }
    return numbers;
  }

  std::vector<double> Normal(size_t count) const {
    const std::scoped_lock lock(state_->mutex);
    std::vector<double> numbers(count);
    std::normal_distribution<float> normal;
    for (double& number : numbers) number = normal(state_->engine);
    return numbers;
  }

 private:
  struct State {
    std::mutex mutex;
    std::mt19937 engine;
  };
  std::shared_ptr<State> state_;
};

// The shape is an attribute, or for the "Like" operators that of the input.
struct Random {
  Source source;
  std::optional<std::vector<int64_t>> shape;
  int64_t dtype;
  bool is_normal;
  double offset, scale;

  explicit Random(const Node& node)
      : source(node),
        shape(node.Ints("shape")),
        dtype(node.Int("dtype", shape ? 1 : 0)),
        is_normal(node.type.starts_with("RandomNormal")),
        offset(node.Float(is_normal ? "mean" : "low", 0)),
        scale(is_normal ? node.Float("scale", 1) : node.Float("high", 1) - offset) {}
  void Infer(Inputs in, Outputs out) const {
    out[0].Set(dtype != 0 ? DTypeNumbered(dtype) : in[0].dtype,
               shape ? Shape(shape->begin(), shape->end()) : in[0].shape);
    if (!IsFloating(out[0].dtype))
      throw DataError("random numbers are floats, not {}", Name(out[0].dtype));
  }
  void Run(Threads&, Inputs, Outputs out) const {
    std::vector<double> numbers =
        is_normal ? source.Normal(out[0].count()) : source.Uniform(out[0].count());
    for (double& number : numbers) number = offset + scale * number;
    Convert(DType::kFloat64, numbers.data(), numbers.size(), out[0].dtype, out[0].data);
  }
};

// Draws classes from each row of unnormalised log-probabilities.
struct Multinomial {
  Source source;
  DType dtype;
  int64_t samples;

  explicit Multinomial(const Node& node)
      : source(node),
        dtype(DTypeNumbered(node.Int("dtype", 6))),
        samples(node.Int("sample_size", 1)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireRank(in[0], 2, 2);
    if (in[0].shape[1] == 0) throw DataError("there are no classes");
    out[0].Set(dtype, {in[0].shape[0], samples});
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const Tensor logits = Converted(in[0].View(), DType::kFloat64);
    std::vector<double> draws = source.Uniform(out[0].count());
    std::vector<double> totals(in[0].size(1));
    for (size_t item = 0; item < in[0].size(0); ++item) {
      const auto row = logits.elements<double>().subspan(item * totals.size(), totals.size());
      std::transform_inclusive_scan(
          row.begin(), row.end(), totals.begin(), std::plus(),
          [peak = std::ranges::max(row)](double x) { return std::exp(x - peak); });
      for (double& draw : std::span(draws).subspan(item * samples, samples))
        draw = static_cast<double>(
            std::upper_bound(totals.begin(), totals.end() - 1, draw * totals.back()) -
            totals.begin());
    }
    Convert(DType::kFloat64, draws.data(), draws.size(), dtype, out[0].data);
  }
};

// A rule removes it wherever it is sure not to be training.
struct Dropout {
  Source source;

  explicit Dropout(const Node& node) : source(node) {}
  void Infer(Inputs in, Outputs out) const {
    RequireReals(in[0].dtype);
    out[0].Set(in[0].dtype, in[0].shape);
    if (out.Find(1) != nullptr) out[1].Set(DType::kBool, in[0].shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const bool trains = in.Find(2) != nullptr && in[2].Number() != 0;
    const double ratio = !trains ? 0 : in.Find(1) != nullptr ? in[1].Number().value_or(-1) : 0.5;
    if (!(ratio >= 0 && ratio < 1)) throw DataError("the ratio must be one number from 0 up to 1");
    const std::vector<double> draws = source.Uniform(in[0].count());
    VisitReal(in[0].dtype, [&]<class T>(T) {
      for (size_t i = 0; i < draws.size(); ++i) {
        out[0].as<T>()[i] = draws[i] >= ratio ? static_cast<T>(in[0].as<T>()[i] / (1 - ratio)) : 0;
        if (out.Find(1) != nullptr) out[1].as<bool>()[i] = draws[i] >= ratio;
      }
    });
  }
};

}  // namespace

void AddRandom(Registry& registry) {
  for (const char* type :
       {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"})
    registry.Add<Random>(type, {.takes_halves = true, .is_random = true});
  registry.Add<Multinomial>("Multinomial", {.is_random = true});
  registry.Add<Dropout>("Dropout", {.is_random = true});
}

}  // namespace ingot
