#pragma once

#include <string>
#include <string_view>

#include "row.h"

namespace ingot::cli {

// Each is one object on one line.
std::string JsonOf(const Row& row);
std::string JsonOf(const Error& error);

}  // namespace ingot::cli
