#pragma once

// JSON values in MessagePack, as a compiled file holds them.

#include <string>
#include <string_view>

#include "base/json.h"

namespace ingot {

std::string PackJson(const Json& value);
Json UnpackJson(std::string_view bytes);

// Gives the unpacked value to `read`, for which a value of the wrong form is an Error too.
template <class Read>
auto ReadPacked(std::string_view bytes, const Read& read) {
  try {
    return read(UnpackJson(bytes));
  } catch (const Json::exception& error) {
    throw DataError("the compiled file is damaged: {}", error.what());
  }
}

template <class T>
T Unpacked(std::string_view bytes) {
  return ReadPacked(bytes, [](const Json& value) { return value.get<T>(); });
}

}  // namespace ingot
