#pragma once

// Kernels that treat each row of a matrix on its own.

#include <cstddef>
#include <span>

namespace ingot::kernels {

struct Norm {
  bool centred;  // Layer norm subtracts the mean; RMS norm does not.
  float epsilon;
  const float* scale;  // One per column, or null.
  const float* bias;   // One per column, or null.
};

void Normalize(const Norm& norm, std::span<const float> row, float* out);

void Softmax(std::span<const float> row, float* out);

// Turns each pair (row[i], row[i + half]) by an angle, given as `2 * half` cosines and sines.
void Rotate(const float* row, const float* cosines, const float* sines, size_t half, float* out);

}  // namespace ingot::kernels
