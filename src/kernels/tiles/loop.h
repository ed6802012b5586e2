#pragma once

// The loop that every tile shares. Each file that includes it is compiled for another instruction
// set, so all of it has internal linkage.

#include <cstring>
#include <utility>

#include "kernels/tiles/tile.h"

namespace ingot::kernels {
namespace {

template <size_t kCount, class Body>
[[gnu::always_inline]] inline void Unrolled(const Body& body) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) __attribute__((always_inline)) {
    (body(std::integral_constant<size_t, kIndex>()), ...);
  }(std::make_index_sequence<kCount>());
}

template <class Vector>
[[gnu::always_inline]] inline Vector LoadVector(const std::byte* address) {
  Vector vector;
  std::memcpy(static_cast<void*>(&vector), address, sizeof(vector));
  return vector;
}

// Hides the sum from GCC, which would otherwise work out every address first and spill them.
[[gnu::always_inline]] inline void Advance(const std::byte*& address, size_t bytes) {
  address += bytes;
  asm("" : "+r"(address));
}

struct Replace {
  void operator()(auto& sum, auto earlier) const { sum = earlier; }
};

// A panel is kVectors wide, and a tile works on the first kUsed of them.
template <size_t kVectors, class Vector, size_t kRows, size_t kUsed, class Take = Replace>
[[gnu::always_inline]] inline void LoadSums(const TileOperands& operands,
                                            Vector (&sums)[kRows][kUsed], Take take = {}) {
  const bool goes_on = operands.start == nullptr;
  const auto* from = goes_on ? static_cast<const std::byte*>(operands.sums) : operands.start;
  const size_t stride = goes_on ? kVectors * sizeof(Vector) : 0;
  Unrolled<kRows>([&](auto r) {
    Unrolled<kUsed>(
        [&](auto v) { take(sums[r][v], LoadVector<Vector>(from + v * sizeof(Vector))); });
    Advance(from, stride);
  });
}

template <size_t kVectors, class Vector, size_t kRows, size_t kUsed>
[[gnu::always_inline]] inline void StoreSums(const TileOperands& operands,
                                             const Vector (&sums)[kRows][kUsed]) {
  auto* out = static_cast<Vector*>(operands.sums);
  Unrolled<kRows * kUsed>(
      [&](auto i) { out[i / kUsed * kVectors + i % kUsed] = sums[i / kUsed][i % kUsed]; });
}

// An arithmetic names its Vector and has Broadcast(address) and Add(sum, a, b), which adds the
// product of each lane to `sum`.
//
// With 32 registers the tile is 6 rows by 4 vectors: 24 sums, 4 vectors of weights and a broadcast
// use 29, and 10 loads feed 24 multiplies. With 16 registers, 6 by 2 uses 15.
template <class Arithmetic, size_t kRows, size_t kVectors, size_t kUsed>
[[gnu::flatten]] void MultiplyTile(const TileOperands& operands) {
  using Vector = Arithmetic::Vector;
  constexpr size_t kStep = kVectors * sizeof(Vector);
  const std::byte* row = operands.rows;
  const size_t row_stride = operands.row_stride;
  const std::byte* panel = operands.weights;
  const std::byte* prefetch = operands.prefetch;
  const size_t prefetch_stride = operands.prefetch_stride;

  Vector sums[kRows][kUsed];
  LoadSums<kVectors>(operands, sums);
  for (const std::byte* end = row + operands.depth * kLaneBytes; row != end;
       row += kLaneBytes, panel += kStep) {
    __builtin_prefetch(prefetch, 0, 2);
    prefetch += prefetch_stride;
    Vector weights[kUsed];
    Unrolled<kUsed>([&](auto v) { weights[v] = LoadVector<Vector>(panel + v * sizeof(Vector)); });
    Unrolled<kRows>([&](auto r) {
      const Vector a = Arithmetic::Broadcast(row + r * row_stride);
      Unrolled<kUsed>([&](auto v) { Arithmetic::Add(sums[r][v], a, weights[v]); });
    });
  }
  StoreSums<kVectors>(operands, sums);
}

template <class Arithmetic, size_t kRows, size_t kVectors, size_t kQuarters>
constexpr auto kTiles = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array<Tile, kMostTileRows>{
      &MultiplyTile<Arithmetic, kIndex + 1, kVectors, (kVectors * kQuarters + 3) / 4>...};
}(std::make_index_sequence<kRows>());

template <class Arithmetic, size_t kRows, size_t kVectors>
constexpr TileSet MakeTiles(bool unsigned_rows = false) {
  return {.rows = kRows,
          .columns = kVectors * sizeof(typename Arithmetic::Vector) / kLaneBytes,
          .winograd_columns = 0,
          .unsigned_rows = unsigned_rows,
          .tiles = kTiles<Arithmetic, kRows, kVectors, 4>,
          .narrow = {kTiles<Arithmetic, kRows, kVectors, 1>, kTiles<Arithmetic, kRows, kVectors, 2>,
                     kTiles<Arithmetic, kRows, kVectors, 3>}};
}

}  // namespace
}  // namespace ingot::kernels
