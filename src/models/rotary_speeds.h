#pragma once

#include <vector>

#include "models/config.h"

namespace ingot {

// How fast rotary positions turn each pair of a head.
struct RotarySpeeds {
  // From "rope_parameters", whose type is "default" or "yarn".
  static RotarySpeeds From(const Config& config, int64_t head_size);

  std::vector<double> radians_per_token;
  double gain = 1;  // Of cosines and sines alike.
};

}  // namespace ingot
