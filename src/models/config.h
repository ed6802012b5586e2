#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// A view of a config.json. A null counts as absent, and a key without a fallback must be present.
class Config {
 public:
  explicit Config(const nlohmann::ordered_json& json) : json_(json) {}

  bool Has(std::string_view key) const;
  // Empty if it is absent.
  Config Child(std::string_view key) const;

  bool Flag(std::string_view key, bool fallback) const;
  int64_t Int(std::string_view key, std::optional<int64_t> fallback = {}) const;
  // Positive, and small enough that a product of three cannot overflow.
  int64_t Size(std::string_view key, std::optional<int64_t> fallback = {}) const;
  std::vector<int64_t> Sizes(std::string_view key, std::vector<int64_t> fallback) const;
  float Float(std::string_view key, std::optional<float> fallback = {}) const;
  std::string Text(std::string_view key, const std::optional<std::string>& fallback = {}) const;
  // A list, or a string whose items are joined by "|".
  std::vector<std::string> Texts(std::string_view key) const;

 private:
  const nlohmann::ordered_json& json_;
};

}  // namespace ingot
