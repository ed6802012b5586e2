#pragma once

#include "base/bytes.h"

namespace ingot {

// Tells an empty file, a cut-off one and one that is not ONNX apart, which a protobuf parser does
// not. Reads only the headers of the top-level fields.
void GuardOnnx(Bytes bytes);

}  // namespace ingot
