#pragma once

#include <span>
#include <string_view>

namespace ingot {

// Varied texts, on which a model's lower precisions are steered and checked when it is compiled.
std::span<const std::string_view> SampleTexts();

}  // namespace ingot
