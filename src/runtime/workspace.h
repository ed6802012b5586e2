#pragma once

#include <vector>

#include "base/buffer.h"
#include "graph/operand.h"

namespace ingot {

// All that one call writes to. It is kept for the next, so a warm run allocates nothing.
struct Workspace {
  std::vector<Buffer> buffers;
  // For each value, an operand per sequence. Their data lies back to back.
  std::vector<std::vector<Operand>> operands;
  std::vector<Operand> stacked;
};

}  // namespace ingot
