#include "ingot/compute.h"

#include <array>

#include "base/error.h"

namespace ingot {

std::string_view Name(Compute compute) {
  constexpr std::array kNames = {"fp32", "int16", "int8"};
  return kNames.at(static_cast<size_t>(compute));
}

Compute ParseCompute(std::string_view name) {
  for (const Compute compute : {Compute::kFp32, Compute::kInt16, Compute::kInt8}) {
    if (name == Name(compute)) return compute;
  }
  throw UsageError("unknown compute \"{}\": choose fp32, int16 or int8", name);
}

}  // namespace ingot
