#pragma once

#include "base/threads.h"

namespace ingot::kernels {

// Transposes each of `count` dense matrices, whose elements are any four bytes.
void TransposeMatrices(Threads& threads, const float* in, size_t count, size_t rows, size_t columns,
                       float* out);

}  // namespace ingot::kernels
