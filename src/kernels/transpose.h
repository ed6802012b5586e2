#pragma once

#include "base/threads.h"

namespace ingot::kernels {

// On the calling thread, between matrices whose rows are the given strides apart.
void Transpose(const float* in, size_t in_stride, size_t rows, size_t columns, float* out,
               size_t out_stride);

// Transposes each of `count` dense matrices, whose elements are any four bytes.
void TransposeMatrices(Threads& threads, const float* in, size_t count, size_t rows, size_t columns,
                       float* out);

}  // namespace ingot::kernels
