#include "kernels/tiles/tile.h"

#include "kernels/isa.h"

namespace ingot::kernels {

const TileSet& ActiveTiles(Compute compute) {
  static constexpr std::array kTables = {
#if defined(__aarch64__)
      &kNeonTiles,
      &kNeonDotTiles,
#else
      &kPortableTiles, &kAvx2Tiles,       &kAvx2VnniTiles,
      &kAvx512Tiles,   &kAvx512VnniTiles, &kAvx512ZenTiles,
#endif
  };
  return (*kTables.at(static_cast<size_t>(ActiveIsa())))[static_cast<size_t>(compute)];
}

}  // namespace ingot::kernels
