// RNN, GRU and LSTM.

#include <cmath>

#include "base/buffer.h"
#include "base/error.h"
#include "kernels/elementwise.h"
#include "kernels/linear.h"
#include "ops/activations.h"
#include "ops/choices.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

using Floats = std::vector<float>;
enum Input : size_t {
  kX,
  kInputWeights,
  kStateWeights,
  kBias,
  kLengths,
  kFirstState,
  kFirstCell,
  kPeepholes
};

// An activation, as the attributes name it.
class Squash {
 public:
  // Takes what it needs from the front of the two lists.
  Squash(std::string name, std::span<const float>& alphas, std::span<const float>& betas,
         float clip)
      : name_(std::move(name)), clip_(clip) {
    static const std::map<std::string, Floats> kDefaults = {{"Relu", {}},
                                                            {"Tanh", {}},
                                                            {"Sigmoid", {}},
                                                            {"Softsign", {}},
                                                            {"Softplus", {}},
                                                            {"Elu", {1}},
                                                            {"LeakyRelu", {0.01f}},
                                                            {"ThresholdedRelu", {1}},
                                                            {"HardSigmoid", {0.2f, 0.5f}},
                                                            {"Affine", {1, 0}},
                                                            {"ScaledTanh", {1, 1}}};
    const auto found = kDefaults.find(name_);
    if (found == kDefaults.end()) throw DataError("the activation {:?} is not known", name_);
    const auto take = [](std::span<const float>& list, float fallback) {
      return list.empty() ? fallback : std::exchange(list, list.subspan(1))[0];
    };
    if (!found->second.empty()) alpha_ = take(alphas, found->second[0]);
    if (found->second.size() > 1) beta_ = take(betas, found->second[1]);
  }

  void operator()(float* x, size_t count, bool clips = true) const {
    if (clips && clip_ < INFINITY)
      std::transform(x, x + count, x, [&](float v) { return std::clamp(v, -clip_, clip_); });
    if (name_ == "Sigmoid") return kernels::Activate(kernels::Activation::kSigmoid, {x, count}, x);
    if (name_ == "Tanh") return kernels::Activate(kernels::Activation::kTanh, {x, count}, x);
    std::transform(x, x + count, x, [&](float v) { return Rare(v); });
  }

 private:
  float Rare(float x) const {
    if (name_ == "Affine") return alpha_ * x + beta_;
    if (name_ == "ScaledTanh") return alpha_ * std::tanh(beta_ * x);
    if (name_ == "HardSigmoid") return std::clamp(alpha_ * x + beta_, 0.0f, 1.0f);
    if (name_ == "Softsign") return x / (1 + std::abs(x));
    if (name_ == "Softplus") return Softplus(x);
    if (name_ == "ThresholdedRelu") return x > alpha_ ? x : 0;
    return x >= 0 ? x : alpha_ * (name_ == "Elu" ? std::expm1(x) : x);
  }

  std::string name_;
  float clip_;
  float alpha_ = 0;
  float beta_ = 0;
};

// Rows of weights, packed once for all steps.
class Projection {
 public:
  Projection(Threads& threads, const float* weights, const float* bias, size_t channels,
             size_t columns)
      : layout_(Compute::kFp32, channels, columns), packed_(buffer_.Reserve(layout_.bytes)) {
    kernels::PackWeights(threads, layout_, {weights, channels, 1, bias}, packed_);
  }
  void Apply(Threads& threads, const float* in, size_t rows, Floats& out) const {
    out.resize(rows * layout_.columns);
    kernels::Multiply(threads, layout_, {in, rows, packed_, out.data()});
  }

 private:
  kernels::WeightLayout layout_;
  Buffer buffer_;
  std::byte* packed_;
};

enum class Direction { kForward, kReverse, kBoth };

struct Recurrent {
  size_t gates;  // 1 for RNN, 3 for GRU, 4 for LSTM.
  Direction direction;
  size_t directions;
  bool batch_first;
  bool resets_late;
  bool couples_gates;
  std::vector<Squash> squashes;

  explicit Recurrent(const Node& node)
      : gates(node.type == "RNN"   ? 1
              : node.type == "GRU" ? 3
                                   : 4),
        direction(Choice<Direction>(node, "direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == Direction::kBoth ? 2 : 1),
        batch_first(node.Int("layout", 0) != 0),
        resets_late(node.Int("linear_before_reset", 0) != 0),
        couples_gates(node.Int("input_forget", 0) != 0) {
    using Names = std::vector<std::string>;
    const Names usual = gates == 1   ? Names{"Tanh"}
                        : gates == 3 ? Names{"Sigmoid", "Tanh"}
                                     : Names{"Sigmoid", "Tanh", "Tanh"};
    const auto names = node.Get<Names>("activations", usual);
    const auto all_alphas = node.Get<Floats>("activation_alpha", Floats());
    const auto all_betas = node.Get<Floats>("activation_beta", Floats());
    if (names.empty() || names.size() % usual.size() != 0)
      Node::RefuseAttribute("activations", "has the wrong length");
    std::span<const float> alphas = all_alphas;
    std::span<const float> betas = all_betas;
    for (size_t i = 0; i < directions * usual.size(); ++i)
      squashes.emplace_back(names[i % names.size()], alphas, betas,
                            std::abs(node.Float("clip", INFINITY)));
  }

  void Infer(Inputs in, Outputs out) const {
    for (size_t i = kX; i <= kStateWeights; ++i) RequireRank(in[i], 3, 3);
    const Dim steps = in[kX].shape[batch_first ? 1 : 0];
    const Dim batch = in[kX].shape[batch_first ? 0 : 1];
    const Dim size = in[kStateWeights].shape[2];
    const Dim ways = static_cast<int64_t>(directions);
    const Dim width = size * static_cast<int64_t>(gates);
    const Shape state = batch_first ? Shape{batch, ways, size} : Shape{ways, batch, size};
    const std::array<Shape, 8> expected{in[kX].shape,
                                        {ways, width, in[kX].shape[2]},
                                        {ways, width, size},
                                        {ways, width * 2},
                                        {batch},
                                        state,
                                        state,
                                        {ways, size * 3}};
    for (size_t i = 0; i < expected.size(); ++i) {
      if (in.Find(i) == nullptr) continue;
      i == kLengths ? RequireIndices(in[i]) : RequireFloat32(in[i]);
      RequireRank(in[i], expected[i].size(), expected[i].size());
      for (size_t axis = 0; axis < in[i].rank(); ++axis)
        Agreed(in[i].shape[axis], expected[i][axis], "the sizes of the inputs");
    }
    out[0].Set(DType::kFloat32,
               batch_first ? Shape{batch, steps, ways, size} : Shape{steps, ways, batch, size});
    for (size_t i = 1; i < (gates == 4 ? 3 : 2); ++i) {
      if (out.Find(i) != nullptr) out[i].Set(DType::kFloat32, state);
    }
  }

  void Run(Threads& threads, Inputs in, Outputs out) const;
};

// One direction through all steps. An item that has ended keeps its state.
class Pass {
 public:
  Pass(const Recurrent& layer, Threads& threads, Inputs in, size_t way)
      : layer_(layer),
        threads_(threads),
        in_(in),
        way_(way),
        steps_(in[kX].size(layer.batch_first ? 1 : 0)),
        batch_(in[kX].size(layer.batch_first ? 0 : 1)),
        size_(in[kStateWeights].size(2)),
        width_(size_ * layer.gates),
        lengths_(in.Find(kLengths) != nullptr ? ElementsOf(in[kLengths])
                                              : Sizes(batch_, static_cast<int64_t>(steps_))),
        squashes_(&layer.squashes[way * layer.squashes.size() / layer.directions]),
        state_(Initial(kFirstState)),
        cell_(Initial(kFirstCell)) {
    for (const int64_t length : lengths_) {
      if (length < 0 || std::cmp_greater(length, steps_))
        throw DataError("the length {} is outside 0 to {}", length, steps_);
    }
    const size_t channels = in[kX].size(2);
    Projection(threads, Share(kInputWeights), Share(kBias), channels, width_)
        .Apply(threads, in[kX].as<float>(), steps_ * batch_, given_);
  }

  void Run(Outputs out) {
    // GRU's third gate may have to wait for its second.
    const size_t early = layer_.gates == 3 && !layer_.resets_late ? 2 * size_ : width_;
    const float* bias = Share(kBias) != nullptr ? Share(kBias) + width_ : nullptr;
    const Projection first(threads_, Share(kStateWeights), bias, size_, early);
    std::optional<Projection> second;
    if (early < width_)
      second.emplace(threads_, Share(kStateWeights) + early * size_,
                     bias != nullptr ? bias + early : nullptr, size_, size_);
    Floats recurred;
    for (size_t turn = 0; turn < steps_; ++turn) {
      first.Apply(threads_, state_.data(), batch_, recurred);
      for (size_t item = 0; item < batch_; ++item) {
        const bool has_ended = std::cmp_greater_equal(turn, lengths_[item]);
        const bool reverses = way_ == 1 || layer_.direction == Direction::kReverse;
        const size_t step = reverses && !has_ended ? lengths_[item] - 1 - turn : turn;
        float* y = out[0].as<float>() +
                   size_ * (layer_.batch_first ? (item * steps_ + step) * layer_.directions + way_
                                               : (step * layer_.directions + way_) * batch_ + item);
        std::fill_n(y, size_, 0);
        if (has_ended) continue;
        float* gates =
            &given_[width_ * (layer_.batch_first ? item * steps_ + step : step * batch_ + item)];
        Advance(gates, &recurred[item * early], item, second ? &*second : nullptr);
        std::copy_n(&state_[item * size_], size_, y);
      }
    }
    for (size_t i = 1; i < 3; ++i) {
      for (size_t item = 0; item < batch_ && out.Find(i) != nullptr; ++item)
        std::copy_n(&(i == 1 ? state_ : cell_)[item * size_], size_,
                    out[i].as<float>() + StatePlace(item));
    }
  }

 private:
  const float* Share(Input input) const {
    return in_.Find(input) != nullptr
               ? in_[input].as<float>() + way_ * in_[input].count() / layer_.directions
               : nullptr;
  }
  size_t StatePlace(size_t item) const {
    return size_ * (layer_.batch_first ? item * layer_.directions + way_ : way_ * batch_ + item);
  }
  Floats Initial(Input input) const {
    Floats values(batch_ * size_);
    for (size_t item = 0; item < batch_ && in_.Find(input) != nullptr; ++item)
      std::copy_n(in_[input].as<float>() + StatePlace(item), size_, &values[item * size_]);
    return values;
  }

  void Advance(float* gates, float* recurred, size_t item, const Projection* late) {
    float* state = &state_[item * size_];
    const size_t summed = layer_.gates == 3 ? 2 * size_ : width_;
    kernels::Calculate({kernels::Opcode::kAdd}, {gates, false}, {recurred, false}, summed, gates);
    if (layer_.gates == 4) return AdvanceLstm(gates, state, &cell_[item * size_]);
    squashes_[0](gates, summed);
    if (layer_.gates == 1) return void(std::copy_n(gates, size_, state));
    float* reset = gates + size_;
    float* fresh = gates + 2 * size_;
    for (size_t i = 0; i < size_; ++i)
      reset[i] *= late != nullptr ? state[i] : recurred[2 * size_ + i];
    if (late != nullptr) late->Apply(threads_, reset, 1, scratch_);
    for (size_t i = 0; i < size_; ++i) fresh[i] += late != nullptr ? scratch_[i] : reset[i];
    squashes_[1](fresh, size_);
    for (size_t i = 0; i < size_; ++i) state[i] = (1 - gates[i]) * fresh[i] + gates[i] * state[i];
  }

  // The gates lie in the order input, output, forget, cell.
  void AdvanceLstm(float* gates, float* state, float* cell) const {
    const float* peepholes = Share(kPeepholes);
    const auto open = [&](size_t gate) {
      float* values = gates + gate * size_;
      for (size_t i = 0; i < size_ && peepholes != nullptr; ++i)
        values[i] += peepholes[gate * size_ + i] * cell[i];
      squashes_[0](values, size_);
      return values;
    };
    const float* input = open(0);
    const float* forget = open(2);
    float* fresh = gates + 3 * size_;
    squashes_[1](fresh, size_);
    for (size_t i = 0; i < size_; ++i)
      cell[i] = (layer_.couples_gates ? 1 - input[i] : forget[i]) * cell[i] + input[i] * fresh[i];
    const float* output = open(1);
    std::copy_n(cell, size_, state);
    squashes_[2](state, size_, /*clips=*/false);
    for (size_t i = 0; i < size_; ++i) state[i] *= output[i];
  }

  const Recurrent& layer_;
  Threads& threads_;
  Inputs in_;
  size_t way_, steps_, batch_, size_, width_;
  Sizes lengths_;
  const Squash* squashes_;
  Floats state_, cell_;
  Floats given_;  // What the input adds to each gate, at each step.
  Floats scratch_;
};

void Recurrent::Run(Threads& threads, Inputs in, Outputs out) const {
  threads.ParallelFor(directions, [&](size_t way) {
    Pass(*this, directions == 1 ? threads : CallingThread(), in, way).Run(out);
  });
}

}  // namespace

void AddRecurrent(Registry& registry) {
  for (const char* type : {"RNN", "GRU", "LSTM"}) registry.Add<Recurrent>(type);
}

}  // namespace ingot
