#include <hwy/highway.h>

#include "kernels/tiles/loop.h"

namespace ingot::kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Lanes = hn::Full128<int32_t>;

struct Portable {
  struct alignas(16) Vector {
    hn::Vec<Lanes> lanes;
  };

  static Vector Broadcast(const std::byte* lane) {
    return {hn::Set(Lanes(), LoadVector<int32_t>(lane))};
  }
};

struct Float : Portable {
  static void Add(Vector& sum, Vector a, Vector b) {
    const auto floats = [](Vector v) { return hn::BitCast(hn::Full128<float>(), v.lanes); };
    sum.lanes = hn::BitCast(Lanes(), hn::MulAdd(floats(a), floats(b), floats(sum)));
  }
};

struct Int16 : Portable {
  static void Add(Vector& sum, Vector a, Vector b) {
    const auto pairs = [](Vector v) { return hn::BitCast(hn::Full128<int16_t>(), v.lanes); };
    sum.lanes += hn::WidenMulPairwiseAdd(Lanes(), pairs(a), pairs(b));
  }
};

struct Int8 : Portable {
  static void Add(Vector& sum, Vector a, Vector b) {
    const auto quads = [](Vector v) { return hn::BitCast(hn::Full128<int8_t>(), v.lanes); };
    sum.lanes = hn::SumOfMulQuadAccumulate(Lanes(), quads(a), quads(b), sum.lanes);
  }
};

}  // namespace

const TileTable kPortableTiles = {MakeTiles<Float, 4, 2>(), MakeTiles<Int16, 4, 2>(),
                                  MakeTiles<Int8, 4, 2>()};

}  // namespace ingot::kernels
