#pragma once

namespace ingot {

// While one lives, every pool is to this thread a pool of one. It is for a caller that keeps the
// other CPUs busy itself.
class Alone {
 public:
  Alone();
  Alone(const Alone&) = delete;
  Alone& operator=(const Alone&) = delete;
  ~Alone();
};

}  // namespace ingot
