#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "base/error.h"

// The library would cast a number such as 1e300 to an integer, which is undefined.
template <class T>
  requires(std::is_enum_v<T> || (std::is_integral_v<T> && !std::is_same_v<T, bool>))
struct nlohmann::adl_serializer<T> {
  static void to_json(auto& json, T value) { nlohmann::to_json(json, value); }

  template <class Json>
  static void from_json(const Json& json, T& value) {
    if (json.is_number_float() && !(json >= 0.0 && json < 0x1p31))
      throw Json::type_error::create(302, "the number is out of range", &json);
    nlohmann::from_json(json, value);
  }
};

namespace ingot {

using Json = nlohmann::ordered_json;

Json ParseJson(std::string_view text);
Json ReadJson(const std::filesystem::path& path);

// The member `key` of an object, or nothing if it is absent or null.
template <class T>
std::optional<T> Find(const Json& object, std::string_view key) {
  const auto member = object.find(key);
  if (member == object.end() || member->is_null()) return std::nullopt;
  try {
    return member->template get<T>();
  } catch (const Json::exception&) {
    throw DataError("\"{}\" has the wrong type: found {}", key, member->type_name());
  }
}

template <class T>
T Require(const Json& object, std::string_view key) {
  std::optional<T> value = Find<T>(object, key);
  if (!value) throw DataError("\"{}\" is missing", key);
  return *std::move(value);
}

}  // namespace ingot
