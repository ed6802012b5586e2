#if defined(__aarch64__)
#include "kernels/tiles/arm.h"

namespace ingot::kernels {

const TileTable kNeonTiles = kTable;

}  // namespace ingot::kernels
#endif
