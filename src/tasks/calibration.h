#pragma once

#include <filesystem>

namespace ingot {

inline constexpr const char* kCalibrationFile = "viterbi_calibration.json";

// What each move between labels adds to the score of a path. They trade precision for recall.
struct TransitionBiases {
  // From a calibration file's default operating point. Refuses a missing or an unknown key.
  static TransitionBiases Read(const std::filesystem::path& path);

  double background_stay = 0;
  double background_to_start = 0;
  double inside_to_continue = 0;
  double inside_to_end = 0;
  double end_to_background = 0;
  double end_to_start = 0;
};

}  // namespace ingot
