#include "kernels/tiles/x86.h"

namespace ingot::kernels {

const TileTable kAvx512Tiles = {MakeTiles<Float, 6, 4>(), MakeTiles<Int16, 6, 4>(),
                                MakeTiles<Int8, 5, 4>()};

}  // namespace ingot::kernels
