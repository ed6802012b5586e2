// Attention biases that depend on how far a key is from its query. Both read tables with an entry
// for each distance from 1 - M to M - 1, where M is the longest length.

#include <algorithm>

#include "base/buffer.h"
#include "base/error.h"
#include "kernels/linear.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

void RequireDistances(const Dim& distances, const Dim& length) {
  if (!distances.is_concrete() || distances.value() % 2 == 0 ||
      (length.is_concrete() && length.value() > distances.value() / 2 + 1)) {
    throw DataError("a table of {} distances does not cover {} tokens", distances, length);
  }
}

// ingot.DistanceBias(tokens, table) is table[head, key - query], as [1, heads, length, length].
// Only the shape of `tokens` is read, which is [batch, length].
struct DistanceBias {
  void Infer(Inputs in, Outputs out) const {
    RequireRank(in[0], 2, 2);
    RequireFloat32(in[1]);
    RequireRank(in[1], 2, 2);
    const Dim& length = in[0].shape[1];
    RequireDistances(in[1].shape[1], length);
    out[0].Set(DType::kFloat32, {1, in[1].shape[0], length, length});
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const size_t length = in[0].size(1);
    const size_t distances = in[1].size(1);
    float* row = out[0].as<float>();
    for (size_t head = 0; head < in[1].size(0); ++head) {
      const float* zero = in[1].as<float>() + head * distances + distances / 2;
      for (size_t query = 0; query < length; ++query) row = std::copy_n(zero - query, length, row);
    }
  }
};

// ingot.DisentangledBias(queries, keys, rows, position_keys, position_queries) is, in each head,
// scale * (queries[q] . position_keys[r] + keys[k] . position_queries[r]) with r = rows[q - k].
// Either table of positions may be left out. The result is [batch, heads, length, length].
struct DisentangledBias {
  int64_t heads;
  float scale;

  explicit DisentangledBias(const Node& node)
      : heads(node.Int("heads")), scale(node.Float("scale")) {}

  void Infer(Inputs in, Outputs out) const {
    const Shape& shape = in[0].shape;
    for (size_t side = 0; side < 2; ++side) {
      RequireFloat32(in[side]);
      RequireRank(in[side], 3, 3);
      for (size_t axis = 0; axis < 3; ++axis) {
        Agreed(in[side].shape[axis], shape[axis], "the sizes of the queries and keys");
      }
      if (const Operand* positions = in.Find(3 + side)) {
        RequireFloat32(*positions);
        RequireRank(*positions, 2, 2);
        Agreed(positions->shape[1], shape[2], "the widths of the positions and the queries");
      }
    }
    if (heads < 1 || !Dim::Quotient(shape[2], heads) || in[2].dtype != DType::kInt64) {
      throw DataError("{} heads and the rows {} do not fit {}", heads, in[2], in[0]);
    }
    RequireDistances(Count(in[2].shape), shape[1]);
    out[0].Set(DType::kFloat32, {shape[0], heads, shape[1], shape[1]});
  }

  // Each token's product with the positions from `first` on, as [length, count]; zeros without any.
  void Project(const Operand& tokens, const Operand* positions, size_t task, size_t first,
               size_t count, float* products) const {
    const size_t length = tokens.size(1);
    const size_t width = tokens.size(2);
    const size_t size = width / heads;
    const size_t column = task % heads * size;
    if (positions == nullptr) {
      std::fill_n(products, length * count, 0.0f);
      return;
    }
    if (first > positions->size(0) || count > positions->size(0) - first) {
      throw DataError("a distance has no row among the positions {}", *positions);
    }
    thread_local Buffer row_buffer;
    thread_local Buffer weight_buffer;
    auto* rows = row_buffer.Reserve<float>(length * size);
    const float* source = tokens.as<float>() + task / heads * length * width + column;
    for (size_t i = 0; i < length; ++i) std::copy_n(source + i * width, size, rows + i * size);
    const kernels::WeightLayout layout(Compute::kFp32, size, count);
    std::byte* packed = weight_buffer.Reserve(layout.bytes);
    kernels::PackWeights(CallingThread(), layout,
                         {positions->as<float>() + first * width + column, width, 1}, packed);
    kernels::Multiply(CallingThread(), layout, {rows, length, packed, products});
  }

  void Run(Threads& threads, Inputs in, Outputs out) const {
    const size_t length = in[0].size(1);
    const int64_t* zero = in[2].as<int64_t>() + in[2].count() / 2;
    // A short text reaches few of the positions.
    const auto reached = std::ranges::minmax(std::span(zero + 1 - length, zero + length));
    const size_t count = reached.max - reached.min + 1;
    threads.ParallelFor(in[0].size(0) * heads, [&](size_t task) {
      thread_local Buffer buffer;
      auto* of_queries = buffer.Reserve<float>(2 * length * count);
      float* of_keys = of_queries + length * count;
      Project(in[0], in.Find(3), task, reached.min, count, of_queries);
      Project(in[1], in.Find(4), task, reached.min, count, of_keys);
      float* result = out[0].as<float>() + task * length * length;
      for (size_t q = 0; q < length; ++q) {
        for (size_t k = 0; k < length; ++k) {
          const size_t row = *(zero + q - k) - reached.min;
          *result++ = scale * (of_queries[q * count + row] + of_keys[k * count + row]);
        }
      }
    });
  }
};

}  // namespace

void AddRelativePositions(Registry& registry) {
  registry.Add<DistanceBias>("ingot.DistanceBias");
  registry.Add<DisentangledBias>("ingot.DisentangledBias");
}

}  // namespace ingot
