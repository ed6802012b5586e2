#if defined(__aarch64__)
#include "kernels/tiles/arm.h"

namespace ingot::kernels {

const TileTable kNeonDotTiles = kTable;

}  // namespace ingot::kernels
#endif
