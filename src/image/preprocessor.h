#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "image/resample.h"

namespace ingot {

// Turns a picture into a model's input, as transformers' image processors do on Pillow.
class Preprocessor {
 public:
  // What a preprocessor_config.json says, and for the rest the defaults of its class. A file that
  // names no class has that of the model's type.
  static Json Completed(const Json& config, std::string_view model_type);

  // From Completed().
  explicit Preprocessor(const Json& config);

  // Of every result.
  size_t width() const { return width_; }
  size_t height() const { return height_; }

  // Fills [height, width, 3].
  void Apply(Threads& threads, const Picture& picture, float* out) const;

 private:
  void ReadSizes(const Json& config);
  void ReadLevels(const Json& config);

  Filter filter_ = Filter::kBilinear;
  // At most one of these is set.
  std::optional<std::pair<size_t, size_t>> resized_;
  std::optional<size_t> shortest_edge_;
  size_t width_ = 0;
  size_t height_ = 0;
  bool reverses_channels_ = false;
  std::array<std::array<float, 256>, 3> levels_{};  // What each byte of each channel becomes.
};

}  // namespace ingot
