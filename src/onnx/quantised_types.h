#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace ingot {

// Whether an operator of ONNX or ONNX Runtime makes or takes quantised numbers.
inline bool IsQuantisedType(std::string_view type) {
  return std::ranges::any_of(std::array{"uantize", "QLinear", "QGemm", "Integer", "NBits", "Bnb4"},
                             [&](const char* mark) { return type.find(mark) != type.npos; });
}

}  // namespace ingot
