// Operators that rescale each row by its own statistics.

#include <vector>

#include "base/error.h"
#include "kernels/rows.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

template <class Kernel>
void ForEachRow(Threads& threads, const Operand& in, const Operand& out, size_t size,
                const Kernel& kernel) {
  threads.ParallelRanges(in.count() / size, kElementGrain / size, [&](size_t first, size_t end) {
    for (size_t at = first * size; at < end * size; at += size) {
      kernel(std::span(in.as<const float>() + at, size), out.as<float>() + at);
    }
  });
}

struct Normalization {
  int64_t axis;
  float epsilon;
  bool centred;

  explicit Normalization(const Node& node)
      : axis(node.Int("axis", -1)),
        epsilon(node.Float("epsilon", 1e-5f)),
        centred(node.type == "LayerNormalization") {}
  void Infer(Inputs in, Outputs out) const {
    const Operand& x = in[0];
    RequireFloat32(x);
    if (out.Find(1) != nullptr || out.Find(2) != nullptr) {
      throw DataError("the outputs Mean and InvStdDev are not supported");
    }
    const auto row = std::span<const Dim>(x.shape).subspan(Axis(axis, x.rank()));
    for (const Operand* weights : {&in[1], in.Find(2)}) {
      if (weights == nullptr) continue;
      RequireFloat32(*weights);
      const auto dims = std::span<const Dim>(weights->shape);
      const Dim in_row = Count(dims.last(std::min(dims.size(), row.size())));
      if (Differ(in_row, Count(row)) || Differ(Count(dims), in_row)) {
        throw DataError("the weights {} do not match a row of {}", *weights, x);
      }
    }
    out[0].Set(x.dtype, x.shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const kernels::Norm norm{centred, epsilon, in[1].as<float>(), FloatsOrNull(in.Find(2))};
    ForEachRow(threads, in[0], out[0], in[1].count(),
               [&](auto row, float* result) { kernels::Normalize(norm, row, result); });
  }
};

struct Softmax {
  // Before opset 13, the axes from `axis` on count as one.
  bool joins_axes;
  int64_t axis;

  explicit Softmax(const Node& node)
      : joins_axes(node.opset < 13), axis(node.Int("axis", joins_axes ? 1 : -1)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireFloat32(in[0]);
    Axis(axis, in[0].rank());
    out[0].Set(in[0].dtype, in[0].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand& x = in[0];
    const size_t along = Axis(axis, x.rank());
    const size_t block = x.count(along, x.rank());
    const size_t size = joins_axes ? block : x.size(along);
    if (size == block) return ForEachRow(threads, x, out[0], size, kernels::Softmax);
    const size_t stride = block / size;
    ForEachRow(threads, x, out[0], block, [&](auto lines, float* result) {
      std::vector<float> line(size);
      for (size_t first = 0; first < stride; ++first) {
        for (size_t i = 0; i < size; ++i) line[i] = lines[first + i * stride];
        kernels::Softmax(line, line.data());
        for (size_t i = 0; i < size; ++i) result[first + i * stride] = line[i];
      }
    });
  }
};

}  // namespace

void AddNorms(Registry& registry) {
  registry.Add<Normalization>("LayerNormalization", {.row_inputs = 1});
  registry.Add<Normalization>("RMSNormalization", {.row_inputs = 1});
  registry.Add<Softmax>("Softmax");
}

}  // namespace ingot
