#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

// An input or an output, as its model declares it.
struct TensorInfo {
  // A number, or the name of a size that varies. The name may be empty.
  using Size = std::variant<int64_t, std::string>;

  std::string name;
  DType dtype = DType::kUnknown;
  std::optional<std::vector<Size>> shape;
  // What the tensors are inside of, outermost first: kOptional, kSequence, both or neither.
  std::vector<DType> containers = {};
};

}  // namespace ingot
