// Operators that rescale the channels of a batch of images.

#include <cmath>
#include <numeric>

#include "base/error.h"
#include "kernels/rows.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

void RequireOnePerChannel(Inputs in, size_t end, const Dim& channels) {
  for (size_t i = 1; i < end; ++i) {
    RequireFloat32(in[i]);
    Agreed(Count(in[i].shape), channels, "the numbers of weights and channels");
  }
}

// Calls visit(channel, offset) for each run of `size` elements that belongs to one channel.
void ForEachPlane(Threads& threads, const Operand& x, size_t channels, size_t size,
                  absl::FunctionRef<void(size_t, size_t)> visit) {
  if (size == 0) return;
  threads.ParallelRanges(x.count() / size, kElementGrain / size, [&](size_t first, size_t end) {
    for (size_t plane = first; plane < end; ++plane) visit(plane % channels, plane * size);
  });
}

struct BatchNormalization {
  enum Input : size_t { kImages, kScale, kBias, kMean, kVariance, kInputs };
  struct Moments {
    double mean;
    double variance;
  };

  float epsilon;
  float momentum;
  bool trains;
  bool is_spatial;  // If not, which opset 7 allows, each element of an image is a channel.

  explicit BatchNormalization(const Node& node)
      : epsilon(node.Float("epsilon", 1e-5f)),
        momentum(node.Float("momentum", 0.9f)),
        trains(node.Int("training_mode", 0) != 0),
        is_spatial(node.Int("spatial", 1) != 0) {}

  Dim Channels(const Operand& x) const {
    if (x.rank() == 1) return 1;
    return is_spatial ? x.shape[1] : Count(std::span<const Dim>(x.shape).subspan(1));
  }

  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[kImages]);
    RequireRank(in[kImages], 1);
    RequireOnePerChannel(in, kInputs, Channels(in[kImages]));
    out[0].Set(DType::kFloat32, in[kImages].shape);
    for (size_t i = 1; i < out.size(); ++i) {
      if (out.Find(i) == nullptr) continue;
      if (!trains || i > 2) throw DataError("statistics are outputs only with training_mode");
      out[i].Set(DType::kFloat32, in[kMean].shape);
    }
  }

  static Moments OfBatch(const Operand& x, size_t channel, size_t channels, size_t size) {
    const auto mean_of = [&](const auto& term) {
      double sum = 0;
      for (size_t at = channel * size; at < x.count(); at += channels * size) {
        for (const float value : std::span(x.as<float>() + at, size)) sum += term(value);
      }
      return sum / static_cast<double>(x.size(0) * size);
    };
    const double mean = mean_of([](double value) { return value; });
    return {mean, mean_of([&](double value) { return (value - mean) * (value - mean); })};
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand& x = in[kImages];
    const size_t channels = Channels(x).value();
    const size_t size = x.count(1, x.rank()) / channels;
    std::vector<Moments> moments;
    for (size_t c = 0; c < channels; ++c) {
      const Moments given{in[kMean].as<float>()[c], in[kVariance].as<float>()[c]};
      moments.push_back(trains ? OfBatch(x, c, channels, size) : given);
      for (const auto& [index, member] :
           {std::pair(1, &Moments::mean), std::pair(2, &Moments::variance)}) {
        if (out.Find(index) == nullptr) continue;
        out[index].as<float>()[c] =
            static_cast<float>(given.*member * momentum + moments[c].*member * (1 - momentum));
      }
    }
    ForEachPlane(threads, x, channels, size, [&](size_t c, size_t at) {
      const auto mean = static_cast<float>(moments[c].mean);
      const auto scale =
          static_cast<float>(in[kScale].as<float>()[c] / std::sqrt(moments[c].variance + epsilon));
      const float bias = in[kBias].as<float>()[c];
      std::transform(x.as<float>() + at, x.as<float>() + at + size, out[0].as<float>() + at,
                     [=](float value) { return (value - mean) * scale + bias; });
    });
  }
};

struct InstanceNormalization {
  float epsilon;

  explicit InstanceNormalization(const Node& node) : epsilon(node.Float("epsilon", 1e-5f)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    RequireRank(in[0], 2);
    RequireOnePerChannel(in, 3, in[0].shape[1]);
    out[0].Set(DType::kFloat32, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t size = in[0].count(2, in[0].rank());
    ForEachPlane(threads, in[0], in[0].size(1), size, [&](size_t c, size_t at) {
      const std::span plane(out[0].as<float>() + at, size);
      kernels::Normalize({true, epsilon}, {in[0].as<float>() + at, size}, plane.data());
      const float scale = in[1].as<float>()[c];
      const float bias = in[2].as<float>()[c];
      for (float& value : plane) value = value * scale + bias;
    });
  }
};

struct LocalResponseNormalization {
  float alpha;
  float beta;
  float bias;
  int64_t window;

  explicit LocalResponseNormalization(const Node& node)
      : alpha(node.Float("alpha", 1e-4f)),
        beta(node.Float("beta", 0.75f)),
        bias(node.Float("bias", 1)),
        window(node.Int("size")) {
    if (window < 1) Node::RefuseAttribute("size", "is not positive");
  }
  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    RequireRank(in[0], 2);
    out[0].Set(DType::kFloat32, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t channels = in[0].size(1);
    const size_t size = in[0].count(2, in[0].rank());
    const float factor = alpha / static_cast<float>(window);
    ForEachPlane(threads, in[0], channels, size, [&](size_t c, size_t at) {
      const float* const x = in[0].as<float>() + at;
      float* const y = out[0].as<float>() + at;
      std::fill_n(y, size, 0.0f);
      const float* const last = x + std::min<size_t>(window / 2, channels - 1 - c) * size;
      for (const float* plane = x - std::min<size_t>((window - 1) / 2, c) * size; plane <= last;
           plane += size) {
        for (size_t i = 0; i < size; ++i) y[i] += plane[i] * plane[i];
      }
      for (size_t i = 0; i < size; ++i) y[i] = x[i] / std::pow(bias + factor * y[i], beta);
    });
  }
};

}  // namespace

void AddChannelNorms(Registry& registry) {
  registry.Add<BatchNormalization>("BatchNormalization");
  registry.Add<InstanceNormalization>("InstanceNormalization");
  registry.Add<LocalResponseNormalization>("LRN");
}

}  // namespace ingot
