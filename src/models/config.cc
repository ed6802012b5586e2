#include "models/config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/json.h"

namespace ingot {
namespace {

template <class T>
T Get(const Json& json, std::string_view key, const std::optional<T>& fallback) {
  return At("config.json", [&] {
    return fallback ? Find<T>(json, key).value_or(*fallback) : Require<T>(json, key);
  });
}

int64_t CheckedSize(std::string_view key, int64_t size) {
  constexpr int64_t kLargest = 1 << 20;
  if (size < 1 || size > kLargest) {
    throw DataError("config.json: \"{}\" must be from 1 to {}, but is {}", key, kLargest, size);
  }
  return size;
}

}  // namespace

bool Config::Has(std::string_view key) const { return Find<Json>(json_, key).has_value(); }

Config Config::Child(std::string_view key) const {
  static const Json kEmpty = Json::object();
  return Config(Has(key) ? json_.at(key) : kEmpty);
}

bool Config::Flag(std::string_view key, bool fallback) const {
  return Get<bool>(json_, key, fallback);
}

int64_t Config::Int(std::string_view key, std::optional<int64_t> fallback) const {
  return Get(json_, key, fallback);
}

int64_t Config::Size(std::string_view key, std::optional<int64_t> fallback) const {
  return CheckedSize(key, Int(key, fallback));
}

std::vector<int64_t> Config::Sizes(std::string_view key, std::vector<int64_t> fallback) const {
  std::vector<int64_t> sizes = Get(json_, key, std::optional(std::move(fallback)));
  for (const int64_t size : sizes) CheckedSize(key, size);
  return sizes;
}

float Config::Float(std::string_view key, std::optional<float> fallback) const {
  return Get(json_, key, fallback);
}

std::string Config::Text(std::string_view key, const std::optional<std::string>& fallback) const {
  return Get(json_, key, fallback);
}

std::vector<std::string> Config::Texts(std::string_view key) const {
  std::vector<std::string> items;
  if (!Has(key) || !json_.at(key).is_string()) return Get(json_, key, std::optional(items));
  for (const std::string_view item : absl::StrSplit(Text(key), '|')) {
    items.push_back(absl::AsciiStrToLower(absl::StripAsciiWhitespace(item)));
  }
  return items;
}

}  // namespace ingot
