// From a tile's sums to a product's output. Highway compiles this once per target.
#if defined(INGOT_KERNELS_LINEAR_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_KERNELS_LINEAR_EPILOGUE_INL_H
#undef INGOT_KERNELS_LINEAR_EPILOGUE_INL_H
#else
#define INGOT_KERNELS_LINEAR_EPILOGUE_INL_H
#endif

#include "kernels/rounding.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

// Where the sums of one tile go: out = activation(sums * steps + base + addend) * factor +
// residual. The last four have rows `stride` apart.
struct Epilogue {
  const float* steps;
  const float* base;  // The bias, or what the earlier segments gave.
  size_t base_stride;
  const float* addend;
  const float* factor;
  const float* residual;
  float* out;
  size_t stride;
  size_t rows;
  size_t columns;
};

// What a tile's sums are.
enum class Sums { kFloats, kScaledFloats, kIntegers };

template <Activation kActivation, Sums kSums>
HWY_NOINLINE HWY_FLATTEN void Finish(const TileOperands& tile, size_t tile_columns,
                                     const Epilogue& epilogue) {
  const Epilogue e = epilogue;  // Copies, which no store below can alias.
  const std::byte* const trailers = tile.row_terms;
  const size_t row_stride = tile.row_stride;
  const auto* const sums = static_cast<const float*>(tile.sums);
  // Each test then serves a whole row of the tile, which matters when rows are short.
  const auto finish = [&]<size_t kVectors>(size_t column, size_t lanes) HWY_ATTR {
    Floats y[kVectors];
    const auto each = [&](const auto& body) HWY_ATTR {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) body(y[v], column + v * kLanes);
    };
    for (size_t r = 0, at = 0; r < e.rows; ++r, at += e.stride) {
      const float* const base = e.base + r * e.base_stride;
      each([&](Floats& x, size_t c) HWY_ATTR { x = Load(sums + r * tile_columns + c); });
      if constexpr (kSums != Sums::kFloats) {
        const Floats step =
            Splat(reinterpret_cast<const RowTrailer*>(trailers + r * row_stride)->step);
        each([&](Floats& x, size_t c) HWY_ATTR {
          if constexpr (kSums == Sums::kIntegers) {
            x = hn::MulAdd(hn::ConvertTo(kFloats, hn::BitCast(kInts, x)) * step, Load(e.steps + c),
                           Load(base + c));
          } else {
            // A huge row's sums would overflow with its own step alone.
            x = hn::MulAdd(x, step * Load(e.steps + c), Load(base + c));
          }
        });
      } else {
        each([&](Floats& x, size_t c) HWY_ATTR { x += Load(base + c); });
      }
      if (e.addend != nullptr)
        each([&](Floats& x, size_t c) HWY_ATTR { x += Load(e.addend + at + c, lanes); });
      each([&](Floats& x, size_t) HWY_ATTR { x = Activated<kActivation>(x); });
      if (e.factor != nullptr)
        each([&](Floats& x, size_t c) HWY_ATTR { x *= Load(e.factor + at + c, lanes); });
      if (e.residual != nullptr)
        each([&](Floats& x, size_t c) HWY_ATTR { x += Load(e.residual + at + c, lanes); });
      each([&](Floats& x, size_t c) HWY_ATTR { Store(x, e.out + at + c, lanes); });
    }
  };
  if (e.columns == kTileVectors * kLanes)
    return finish.template operator()<kTileVectors>(0, kLanes);
  ForEachVector(e.columns,
                [&](size_t c, size_t lanes) HWY_ATTR { finish.template operator()<1>(c, lanes); });
}

// Finish() for a segment that is not the last: totals = sums * steps + base, in whole vectors.
HWY_INLINE void AddSegment(const TileOperands& tile, size_t rows, const float* steps,
                           const float* base, size_t base_stride, float* totals) {
  Floats column_steps[kTileVectors];
  for (size_t v = 0; v < kTileVectors; ++v) column_steps[v] = Load(steps + v * kLanes);
  const auto* sums = static_cast<const int32_t*>(tile.sums);
  const std::byte* trailer = tile.row_terms;
  for (size_t r = 0, stride = tile.row_stride; r < rows;
       ++r, trailer += stride, base += base_stride) {
    const Floats step = Splat(reinterpret_cast<const RowTrailer*>(trailer)->step);
#pragma GCC unroll 4
    for (size_t v = 0; v < kTileVectors; ++v, sums += kLanes, totals += kLanes) {
      Store(hn::MulAdd(hn::ConvertTo(kFloats, hn::Load(kInts, sums)) * step, column_steps[v],
                       Load(base + v * kLanes)),
            totals);
    }
  }
}

// Starts to load what Finish() will want of one tile, so that it arrives while the tile multiplies.
HWY_INLINE void Fetch(const void* corner, size_t stride, size_t rows, size_t columns) {
  for (size_t r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (size_t c = 0; c < kTileVectors * kLanes; c += kCacheLine / sizeof(float)) {
      if (c < columns) __builtin_prefetch(static_cast<const float*>(corner) + r * stride + c, 0, 2);
    }
  }
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
