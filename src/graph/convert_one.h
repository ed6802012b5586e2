#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

namespace ingot {

// A cast that is defined for every number: a float out of an integer's range saturates.
template <class To, class From>
To ConvertOne(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    return x >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace ingot
