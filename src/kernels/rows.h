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

enum class Pairing {
  kHalves,        // Pairs are (i, i + half), with an angle for each element.
  kSharedHalves,  // The same, with an angle for each pair.
  kNeighbours,    // Pairs are (2i, 2i + 1), with an angle for each pair.
};

// Turns each of the `half` pairs of a row by its angle.
void Rotate(Pairing pairing, const float* row, const float* cosines, const float* sines,
            size_t half, float* out);

// A clamped SwiGLU: (clamp(u, -limit, limit) + beta) * g * sigmoid(alpha * g), where g is at most
// `limit`. A row has all g and then all u, or if interleaved, g and u in turn.
struct Gate {
  float alpha;
  float beta;
  float limit;
  bool interleaved;
};

void ApplyGate(const Gate& gate, const float* row, size_t half, float* out);

}  // namespace ingot::kernels
