// Operators that copy the elements which indices name.

#include <algorithm>

#include "base/error.h"
#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {
namespace {

struct Gather {
  int64_t axis;

  explicit Gather(const Node& node) : axis(node.Int("axis", 0)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireIndices(in[1]);
    Shape shape = in[0].shape;
    const auto* place = shape.erase(shape.begin() + Axis(axis, shape.size()));
    shape.insert(place, in[1].shape.begin(), in[1].shape.end());
    out[0].Set(in[0].dtype, shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand& table = in[0];
    const Operand& indices = in[1];
    const size_t along = Axis(axis, table.rank());
    const size_t size = table.size(along);
    const size_t picks = indices.count();
    const size_t inner = table.count(along + 1, table.rank());
    const size_t bytes = inner * ByteSize(table.dtype);
    std::byte* result = out[0].data;
    threads.ParallelRanges(
        table.count(0, along) * picks, kElementGrain / inner, [&](size_t first, size_t end) {
          for (size_t i = first; i < end; ++i) {
            const size_t row = i / picks * size + IndexAt(indices, i % picks, size);
            std::copy_n(table.data + row * bytes, bytes, result + i * bytes);
          }
        });
  }
};

struct GatherElements {
  int64_t axis;

  explicit GatherElements(const Node& node) : axis(node.Int("axis", 0)) {}
  void Infer(Inputs in, Outputs out) const {
    RequireIndices(in[1]);
    RequireRank(in[1], in[0].rank(), in[0].rank());
    const size_t along = Axis(axis, in[0].rank());
    for (size_t a = 0; a < in[0].rank(); ++a) {
      if (a != along && in[1].shape[a].Least() > in[0].shape[a].Most()) {
        throw DataError("the indices {} are larger than the data {}", in[1], in[0]);
      }
    }
    out[0].Set(in[0].dtype, in[1].shape);
  }
  void Run(Threads& threads, Inputs in, Outputs out) const {
    const Operand& indices = in[1];
    const size_t along = Axis(axis, in[0].rank());
    const size_t size = in[0].size(along);
    Sizes strides = DenseStrides(in[0].sizes());
    const int64_t stride = std::exchange(strides[along], 0);
    VisitSize(ByteSize(in[0].dtype), [&]<class T>(T) {
      ForEachStretch(threads, out[0].sizes(), {&strides, 1}, [&](const Stretch& stretch) {
        const T* table = in[0].as<T>() + stretch.offsets[0];
        T* result = out[0].as<T>() + stretch.position;
        for (int64_t i = 0; i < stretch.length; ++i) {
          result[i] =
              table[i * stretch.steps[0] + IndexAt(indices, stretch.position + i, size) * stride];
        }
      });
    });
  }
};

struct GatherND {
  size_t batch_axes;

  explicit GatherND(const Node& node) : batch_axes(node.Int("batch_dims", 0)) {}
  void Infer(Inputs in, Outputs out) const {
    const Operand& table = in[0];
    const Operand& indices = in[1];
    RequireIndices(indices);
    RequireRank(indices, 1);
    if (!indices.shape.back().is_concrete()) throw NotKnownYet();
    const size_t depth = indices.size(indices.rank() - 1);
    if (batch_axes >= indices.rank() || batch_axes + depth > table.rank()) {
      throw DataError("the indices {} do not fit the data {}", indices, table);
    }
    for (size_t a = 0; a < batch_axes; ++a) Agreed(table.shape[a], indices.shape[a], "batch sizes");
    Shape shape(indices.shape.begin(), indices.shape.end() - 1);
    shape.insert(shape.end(), table.shape.begin() + batch_axes + depth, table.shape.end());
    out[0].Set(table.dtype, shape);
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    const Operand& table = in[0];
    const Operand& indices = in[1];
    const size_t depth = indices.size(indices.rank() - 1);
    const size_t picks = indices.count(0, indices.rank() - 1);
    const size_t per_batch = picks / indices.count(0, batch_axes);
    const size_t bytes = out[0].bytes() / picks;
    for (size_t pick = 0; pick < picks; ++pick) {
      size_t row = pick / per_batch;
      for (size_t d = 0; d < depth; ++d) {
        const size_t size = table.size(batch_axes + d);
        row = row * size + IndexAt(indices, pick * depth + d, size);
      }
      std::copy_n(table.data + row * bytes, bytes, out[0].data + pick * bytes);
    }
  }
};

}  // namespace

void AddGathers(Registry& registry) {
  registry.Add<Gather>("Gather", {.copies = 1});
  registry.Add<GatherElements>("GatherElements", {.copies = 1});
  registry.Add<GatherND>("GatherND", {.copies = 1});
}

}  // namespace ingot
