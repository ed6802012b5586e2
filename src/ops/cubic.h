#pragma once

namespace ingot {

// Keys' cubic filter, at a distance from 0 to 2. `a` is its slope at 1.
template <class T>
T CubicWeight(T distance, T a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

}  // namespace ingot
