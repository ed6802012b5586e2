#pragma once

#include "graph/graph.h"

namespace ingot {

// The sum of two terms, either of which may be left out.
inline ValueId Plus(Emitter& graph, ValueId a, ValueId b) {
  return a == kNoValue ? b : b == kNoValue ? a : graph.Emit("Add", {a, b});
}

}  // namespace ingot
