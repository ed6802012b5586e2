// Compress, whose output's size depends on its input's elements.

#include <algorithm>

#include "base/error.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

struct Compress {
  // Without one, the input counts as flat.
  std::optional<int64_t> axis;

  explicit Compress(const Node& node) {
    if (const auto* given = node.Find<int64_t>("axis")) axis = *given;
  }
  size_t Along(const Operand& x) const { return axis ? Axis(*axis, x.rank()) : 0; }

  void Infer(Inputs in, Outputs out) const {
    const Operand& condition = in[1];
    RequireRank(condition, 1, 1);
    if (condition.dtype != DType::kBool) throw DataError("the condition {} is not bool", condition);
    Shape shape = axis ? in[0].shape : Shape{Count(in[0].shape)};
    Dim& size = shape[Along(in[0])];
    if (condition.shape[0].Least() > size.Most()) {
      throw DataError("the condition {} is longer than its axis of {}", condition, in[0]);
    }
    const bool is_known = condition.data != nullptr || condition.shape[0] == 0;
    size = is_known ? std::ranges::count(condition.elements<bool>(), true) : Dim::Unknown();
    out[0].Set(in[0].dtype, shape);
  }

  void Run(Threads&, Inputs in, Outputs out) const {
    const Operand& x = in[0];
    const size_t along = Along(x);
    const size_t bytes = (axis ? x.count(along + 1, x.rank()) : 1) * ByteSize(x.dtype);
    const size_t block = x.count(along, x.rank()) * ByteSize(x.dtype);
    std::byte* result = out[0].data;
    for (size_t first = 0; first < x.bytes(); first += block) {
      for (size_t i = 0; i < in[1].count(); ++i) {
        if (in[1].as<bool>()[i]) result = std::copy_n(x.data + first + i * bytes, bytes, result);
      }
    }
  }
};

}  // namespace

void AddCompress(Registry& registry) { registry.Add<Compress>("Compress", {.copies = 1}); }

}  // namespace ingot
