#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "base/error.h"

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
