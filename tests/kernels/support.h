#pragma once

#include <random>
#include <vector>

namespace ingot::kernels {

// Lengths on both sides of every vector, tile and block width.
inline const std::vector<size_t> kLengths = {1, 3, 4, 7, 8, 15, 16, 17, 33, 63, 64, 65, 129, 300};

inline std::vector<float> RandomFloats(size_t count, float spread = 1, unsigned seed = 1) {
  std::mt19937 engine(seed + count);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(engine) * spread;
  return values;
}

}  // namespace ingot::kernels
