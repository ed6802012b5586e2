#pragma once

// A request's JSON. simdjson reads it in linear time, keeps 64-bit integers exact, and refuses what
// is not Unicode. No message here quotes a value.

#include <simdjson.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace ingot::serve {

using Element = simdjson::dom::element;

// A request that gets this status. Any other Error is the caller's bad input.
class Refusal : public Error {
 public:
  Refusal(int status, const std::string& message)
      : Error(ErrorKind::kUsage, message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// A bool, a size_t, an int64_t, a std::string_view, an Element or a std::vector of one of them.
template <class T>
T As(Element value, std::string_view name) {
  const auto mismatch = [&](std::string_view kind) {
    return UsageError("\"{}\" needs {}", name, kind);
  };
  T result{};
  if constexpr (std::is_same_v<T, Element>) {
    result = value;
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    if (value.get(result)) throw mismatch("a string");
  } else if constexpr (std::is_same_v<T, bool>) {
    if (value.get(result)) throw mismatch("true or false");
  } else if constexpr (std::is_integral_v<T>) {
    if (value.get(result)) throw mismatch(std::is_signed_v<T> ? "whole numbers" : "a count");
  } else {
    simdjson::dom::array items;
    if (value.get(items)) throw mismatch("a list");
    for (const Element item : items) result.push_back(As<typename T::value_type>(item, name));
  }
  return result;
}

// The members of an object. One that is null counts as absent.
class Fields {
 public:
  Fields() = default;
  Fields(Element value, std::string_view name) {
    if (value.get(object_.emplace())) throw UsageError("{} must be a JSON object", name);
  }

  template <class T = Element>
  std::optional<T> Find(std::string_view key) const {
    Element value;
    for (const auto& object : {object_, fallback_}) {
      if (object && !object->at_key(key).get(value) && !value.is_null()) return As<T>(value, key);
    }
    return std::nullopt;
  }

  template <class T = Element>
  T Require(std::string_view key) const {
    std::optional<T> value = Find<T>(key);
    if (!value) throw UsageError("\"{}\" is missing", key);
    return *std::move(value);
  }

  bool Has(std::string_view key) const { return Find(key).has_value(); }
  std::optional<std::string_view> Text(std::string_view key) const {
    return Find<std::string_view>(key);
  }
  bool Flag(std::string_view key, bool otherwise = false) const {
    return Find<bool>(key).value_or(otherwise);
  }
  // Refuses 0.
  std::optional<size_t> Count(std::string_view key) const {
    const auto count = Find<size_t>(key);
    if (count == 0) throw UsageError("\"{}\" must be at least 1", key);
    return count;
  }
  // Empty if absent.
  Fields Object(std::string_view key) const {
    const auto value = Find(key);
    return value ? Fields(*value, key) : Fields();
  }

  // These fields, and then those of `other`.
  Fields Or(const Fields& other) const {
    Fields both = *this;
    both.fallback_ = other.object_;
    return both;
  }

  // For a known field that would change the result in a way that is not supported.
  template <class T>
  void RequireUsual(std::string_view key, T usual) const {
    if (Find<T>(key).value_or(usual) != usual) {
      throw UsageError("\"{}\" is supported only as {}", key, usual);
    }
  }

 private:
  std::optional<simdjson::dom::object> object_;
  std::optional<simdjson::dom::object> fallback_;
};

}  // namespace ingot::serve
