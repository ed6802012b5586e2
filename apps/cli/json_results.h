#pragma once

#include <string>
#include <string_view>

#include "row.h"
#include "tasks/method.h"

namespace ingot::cli {

// Each is one object on one line.
std::string JsonOf(const Row& row, const TaskMethod& method);
std::string JsonOf(const Error& error);

}  // namespace ingot::cli
