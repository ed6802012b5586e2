#pragma once

// How a graph of pixel tensors meets a preprocessor.

#include <vector>

#include "base/buffer.h"
#include "graph/graph.h"
#include "image/preprocessor.h"

namespace ingot {

// Makes the graph take one image as the preprocessor gives it: [1, height, width, 3].
void SpecialiseToOneImage(Graph& graph, const Preprocessor& preprocessor);

// The input of a specialised graph, which lies in `buffer`.
Operand PixelOperand(Threads& threads, const Preprocessor& preprocessor, const Picture& picture,
                     Buffer& buffer);

// Made-up images with the statistics of photographs, as inputs. A model is warmed up on them, and
// its lower precisions are steered and checked on them.
std::vector<std::vector<Tensor>> ImageSamples(Threads& threads, const Preprocessor& preprocessor);

}  // namespace ingot
