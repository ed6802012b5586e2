#pragma once

#include <array>
#include <cstddef>

#include "ingot/compute.h"

namespace ingot::kernels {

// Tiles count in 32-bit lanes. A lane holds one float, two int16 or four int8 along K.
inline constexpr size_t kLaneBytes = 4;
inline constexpr size_t kMostTileRows = 6;
inline constexpr size_t kMostTileColumns = 64;

struct TileOperands {
  // Rows of `depth` lanes.
  const std::byte* rows;
  size_t row_stride;  // In bytes.
  // For each of `depth` steps, a lane per column.
  const std::byte* weights;
  size_t depth;
  // Where a product begins: a lane per column to start from, and for Winograd's identity the
  // first row's own term, with the others `row_stride` apart. Null to go on from `sums`.
  const std::byte* start;
  const std::byte* row_terms;
  // The sums, float or int32, row by row.
  void* sums;
  // Memory to bring into the cache meanwhile, `prefetch_stride` bytes for each step.
  const std::byte* prefetch;
  size_t prefetch_stride;
};

using Tile = void (*)(const TileOperands&);

// How one instruction set multiplies in one arithmetic.
struct TileSet {
  size_t rows;
  size_t columns;
  // The leading columns of a panel that are summed by Winograd's identity.
  size_t winograd_columns;
  // Whether int8 activations are stored plus 128, for an instruction that wants them unsigned.
  bool unsigned_rows;
  // Element r - 1 multiplies r rows.
  std::array<Tile, kMostTileRows> tiles;
  // The same for only the first one, two or three quarters of a panel's columns.
  std::array<std::array<Tile, kMostTileRows>, 3> narrow;
  // Of fp32: tiles for the same panels that use Winograd's identity, or null.
  const TileSet* paired = nullptr;

  const std::array<Tile, kMostTileRows>& For(size_t used_columns) const {
    const size_t quarter = columns / 4;
    if (used_columns > 3 * quarter) return tiles;
    return narrow[used_columns > 2 * quarter ? 2 : used_columns > quarter ? 1 : 0];
  }
};

const TileSet& ActiveTiles(Compute compute);

// The table: for each instruction set, a TileSet per arithmetic.
using TileTable = std::array<TileSet, 3>;
extern const TileTable kPortableTiles, kAvx2Tiles, kAvx2VnniTiles, kAvx512Tiles, kAvx512VnniTiles,
    kAvx512ZenTiles, kNeonTiles, kNeonDotTiles;

}  // namespace ingot::kernels
