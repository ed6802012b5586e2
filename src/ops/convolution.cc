// Convolution and transposed convolution, over any number of axes.

#include "ops/convolution.h"

#include <fmt/ranges.h>

#include "base/buffer.h"
#include "kernels/transpose.h"
#include "ops/activations.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/windows.h"

namespace ingot {
namespace {

Sizes TapsOf(const Sizes& weights) { return {weights.begin() + 2, weights.end()}; }

// `weights` is always the shape of the plain weights.
struct ConvBase {
  bool channels_last;
  bool transposed;
  WindowSettings windows;
  int64_t groups;
  float input_slope;
  kernels::Activation activation;

  explicit ConvBase(const Node& node)
      : channels_last(node.type.starts_with("ingot.")),
        transposed(node.type == "ConvTranspose" || node.Int("transposed", 0) != 0),
        windows(node, transposed),
        groups(node.Int("group", 1)),
        input_slope(node.Float("input_slope", 1)),
        activation(ActivationNamed(node.Text("activation", ""))) {}

  kernels::Filters FiltersOf(const Sizes& weights) const {
    if (weights.size() < 3 || groups < 1 || weights[0] % groups != 0) {
      throw DataError("the filters {} do not make {} groups", weights, groups);
    }
    const size_t whole = weights[0];
    const size_t grouped = CheckedMultiply(weights[1], groups);
    return {windows.Kernel(TapsOf(weights)),
            transposed ? whole : grouped,
            transposed ? grouped : whole,
            static_cast<size_t>(groups),
            transposed,
            input_slope};
  }

  void InferImages(Inputs in, Outputs out, const Sizes& weights) const {
    RequireFloat32(in[kConvImages]);
    const kernels::Filters filters = FiltersOf(weights);
    ImageShape shape = ImageShape::Of(in[kConvImages], channels_last);
    Agreed(shape.channels, static_cast<int64_t>(filters.channels),
           "the channels of the input and the filters");
    shape.channels = static_cast<int64_t>(filters.columns);
    shape.space = windows.Steps(shape.space, TapsOf(weights));
    out[0].Set(DType::kFloat32, shape.Joined(channels_last));
    if (const Operand* bias = in.Find(kConvBias)) {
      RequireFloat32(*bias);
      Agreed(Count(bias->shape), shape.channels, "the numbers of biases and filters");
    }
    for (const Operand* added : {in.Find(kConvAddend), in.Find(kConvResidual)}) {
      if (added == nullptr) continue;
      if (transposed || !channels_last) throw DataError("there are too many inputs");
      RequireFloat32(*added);
      Agreed(Count(added->shape), Count(out[0].shape), "the sizes of a residual and its output");
    }
  }

  kernels::Convolution JobOf(Inputs in, Outputs out, const Sizes& weights) const {
    const Operand& x = in[kConvImages];
    return {.in = x.as<float>(),
            .batch = x.size(0),
            .axes = windows.Axes(ImageShape::Of(x, channels_last).space, TapsOf(weights)),
            .weights = in[kConvWeights].data,
            .out = out[0].as<float>(),
            .activation = activation,
            .addend = FloatsOrNull(in.Find(kConvAddend)),
            .residual = FloatsOrNull(in.Find(kConvResidual))};
  }
};

// For weights that are not known before the run, and for images that the passes did not reach.
struct Conv : ConvBase {
  using ConvBase::ConvBase;

  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[kConvWeights]);
    const std::optional<Sizes> weights = Concrete(in[kConvWeights].shape);
    if (!weights) throw NotKnownYet();
    InferImages(in, out, *weights);
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand& x = in[kConvImages];
    const Sizes weights = in[kConvWeights].sizes();
    const kernels::ConvolutionLayout layout(Compute::kFp32, FiltersOf(weights));
    Buffer weight_buffer;
    std::byte* const packed = weight_buffer.Reserve(layout.bytes);
    kernels::PackFilters(
        threads, layout,
        {.values = in[kConvWeights].as<float>(), .bias = FloatsOrNull(in.Find(kConvBias))}, packed);
    kernels::Convolution job = JobOf(in, out, weights);
    job.weights = packed;
    if (channels_last) return kernels::Convolve(threads, layout, job);

    Buffer image_buffer;
    float* const images = image_buffer.Reserve<float>(x.count() + out[0].count());
    job.in = images;
    job.out = images + x.count();
    kernels::TransposeMatrices(threads, x.as<float>(), job.batch, x.size(1), x.count(2, x.rank()),
                               images);
    kernels::Convolve(threads, layout, job);
    kernels::TransposeMatrices(threads, job.out, job.batch, out[0].count(2, x.rank()),
                               out[0].size(1), out[0].as<float>());
  }
};

struct PackedConv : ConvBase {
  Sizes weights;
  kernels::ConvolutionLayout layout;

  explicit PackedConv(const Node& node)
      : ConvBase(node),
        weights(ShapeOfWeights(node)),
        layout(ParseCompute(node.Text("compute")), [&] {
          kernels::Filters filters = FiltersOf(weights);
          filters.has_few_positions = node.Int("few_positions", 0) != 0;
          return filters;
        }()) {}

  static Sizes ShapeOfWeights(const Node& node) {
    const auto shape = node.Get<std::vector<int64_t>>("filters", {});
    return {shape.begin(), shape.end()};
  }
  void Infer(Inputs in, Outputs out) const {
    RequirePacked(in[kConvWeights], layout.bytes);
    InferImages(in, out, weights);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    kernels::Convolve(threads, layout, JobOf(in, out, weights));
  }
};

}  // namespace

kernels::ConvolutionLayout PackedLayout(const Node& node) { return PackedConv(node).layout; }

void AddConvolution(Registry& registry) {
  for (const char* type : {"Conv", "ConvTranspose", "ingot.Conv"}) registry.Add<Conv>(type);
  registry.Add<PackedConv>("ingot.PackedConv");
}

}  // namespace ingot
