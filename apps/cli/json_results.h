#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "row.h"

namespace ingot::cli {

// A JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string JsonText(std::string_view text);

// Each is one object on one line.
std::string JsonOf(const Row& row);
std::string JsonOf(const Error& error);

}  // namespace ingot::cli
