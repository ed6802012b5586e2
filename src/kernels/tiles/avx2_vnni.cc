#include "kernels/tiles/x86.h"

namespace ingot::kernels {

const TileTable kAvx2VnniTiles = {MakeTiles<Float, 6, 2>(), MakeTiles<Int16Vnni, 6, 2>(),
                                  MakeTiles<Int8Vnni, 6, 2>(/*unsigned_rows=*/true)};

}  // namespace ingot::kernels
