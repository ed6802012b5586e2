#pragma once

#include "base/json.h"
#include "ingot/loading.h"
#include "ingot/session.h"
#include "tasks/keywords.h"

namespace ingot::c {

// Options as a JSON object of Python's keywords.
class Keywords {
 public:
  explicit Keywords(const char* json);

  // Leaves the field as it is if the keyword is absent or null.
  template <class T>
  void Take(const char* key, T& field) {
    const Json value = std::exchange(left_[key], nullptr);
    left_.erase(key);
    if (!value.is_null()) Assign(key, value, field);
  }

  void RefuseOthers() const;

 private:
  template <class T>
  static void Assign(const char* key, const Json& value, T& field) try {
    if (std::is_same_v<T, size_t> && !value.is_number_unsigned())
      throw UsageError("{} must be a whole number", key);
    field = value.get<T>();
  } catch (const Json::exception&) {
    throw UsageError("{} has the wrong type", key);
  }

  template <class T>
  static void Assign(const char* key, const Json& value, std::optional<T>& field) {
    Assign(key, value, field.emplace());
  }

  Json left_;
};

void TakeKeywords(Keywords& given, LoadOptions& options);
void TakeKeywords(Keywords& given, SessionOptions& options);

// Null gives the defaults. An unknown keyword, or one of the wrong type, is a usage error.
template <class Options>
Options Parsed(const char* json) {
  Keywords given(json);
  Options options;
  if constexpr (requires { options.offsets; }) options.offsets = Offsets::kBytes;
  TakeKeywords(given, options);
  given.RefuseOthers();
  return options;
}

}  // namespace ingot::c
