#include "kernels/tiles/x86.h"

namespace ingot::kernels {

// The int8 tile gives up a row for the registers that hold a's magnitude and the ones.
const TileTable kAvx2Tiles = {MakeTiles<Float, 6, 2>(), MakeTiles<Int16, 6, 2>(),
                              MakeTiles<Int8, 5, 2>()};

}  // namespace ingot::kernels
