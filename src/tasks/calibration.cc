#include "tasks/calibration.h"

#include "base/json.h"

namespace ingot {
namespace {

Json Take(Json& object, const std::string& key) {
  Json member = Require<Json>(object, key);
  object.erase(key);
  return member;
}

void RequireUsedUp(const Json& object) {
  if (!object.empty()) throw DataError("the key {:?} is not known", object.begin().key());
}

}  // namespace

TransitionBiases TransitionBiases::Read(const std::filesystem::path& path) {
  Json json = ReadJson(path);
  return At(path.filename().string(), [&] {
    for (const char* key : {"operating_points", "default", "biases"}) {
      Json inner = Take(json, key);
      RequireUsedUp(json);
      json = std::move(inner);
    }
    const auto bias = [&](const std::string& move) {
      constexpr double kLargest = 1e9;
      const Json value = Take(json, "transition_bias_" + move);
      if (!value.is_number() || std::abs(value.get<double>()) > kLargest) {
        throw DataError("\"transition_bias_{}\" must be a number within ±{}", move, kLargest);
      }
      return value.get<double>();
    };
    const TransitionBiases biases{bias("background_stay"),    bias("background_to_start"),
                                  bias("inside_to_continue"), bias("inside_to_end"),
                                  bias("end_to_background"),  bias("end_to_start")};
    RequireUsedUp(json);
    return biases;
  });
}

}  // namespace ingot
