#pragma once

#include <string_view>

namespace ingot {

// The arithmetic of matrix products, from the most precise to the least.
enum class Compute { kFp32, kInt16, kInt8 };

std::string_view Name(Compute compute);
Compute ParseCompute(std::string_view name);

}  // namespace ingot
