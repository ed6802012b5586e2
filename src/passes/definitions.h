#pragma once

// What ingot's own operators mean, and ONNX's newer ones, in standard nodes.

#include "graph/graph.h"

namespace ingot {

// Where a definition writes its nodes. What it emits is defined in its turn, if need be.
class Definer : public Emitter {
 public:
  // What is known of an input of the node that is being defined.
  virtual const Value& operator[](ValueId id) const = 0;
  virtual int opset() const = 0;
};

// The node's output, or kNoValue if the node is standard at the definer's opset as it is.
ValueId Define(Definer& out, const Node& node);

}  // namespace ingot
