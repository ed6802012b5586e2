#include "models/rotary_speeds.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace ingot {
namespace {

// YaRN (Peng and others, 2023). Pairs that turned many times within the positions first trained on
// keep their speed, those that turned less than once are slowed by `factor`, and a ramp joins them.
void Stretch(const Config& parameters, double base, RotarySpeeds& speeds) {
  const double factor = parameters.Float("factor");
  if (!(factor >= 1) || parameters.Has("mscale")) {
    throw DataError("YaRN is supported only with a \"factor\" of at least 1 and no \"mscale\"");
  }
  const auto pairs = static_cast<double>(speeds.radians_per_token.size());
  const auto trained = static_cast<double>(parameters.Size("original_max_position_embeddings"));
  const auto pair_that_turns = [&](double times) {
    return pairs * std::log(trained / (2 * std::numbers::pi * times)) / std::log(base);
  };
  double low = pair_that_turns(parameters.Float("beta_fast", 32));
  double high = pair_that_turns(parameters.Float("beta_slow", 1));
  if (parameters.Flag("truncate", true)) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, 2 * pairs - 1);
  double pair = 0;
  for (double& speed : speeds.radians_per_token) {
    const double ramp = (pair++ - low) / (high == low ? 1e-3 : high - low);
    speed = std::lerp(speed, speed / factor, std::clamp(ramp, 0.0, 1.0));
  }
  speeds.gain = parameters.Has("attention_factor") ? parameters.Float("attention_factor")
                                                   : 0.1 * std::log(factor) + 1;
}

}  // namespace

RotarySpeeds RotarySpeeds::From(const Config& config, int64_t head_size) {
  constexpr int64_t kLargestHead = 1024;
  const Config parameters = config.Child("rope_parameters");
  const double base = parameters.Float("rope_theta");
  if (head_size % 2 != 0 || head_size > kLargestHead || !(base > 1)) {
    throw DataError("heads of size {} cannot be rotated with the base {}", head_size, base);
  }
  RotarySpeeds speeds;
  for (int64_t i = 0; i < head_size; i += 2) {
    speeds.radians_per_token.push_back(
        std::pow(base, -static_cast<double>(i) / static_cast<double>(head_size)));
  }
  const std::string scaling = parameters.Text("rope_type", "default");
  if (scaling == "yarn") {
    Stretch(parameters, base, speeds);
  } else if (scaling != "default") {
    throw DataError("the rotary scaling {:?} is not supported", scaling);
  }
  return speeds;
}

}  // namespace ingot
