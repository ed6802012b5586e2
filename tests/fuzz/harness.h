#pragma once

// What all targets share. An input may end in an Error or in std::bad_alloc; anything else that
// ends it is a finding, and so are twenty seconds of CPU time.

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include "scratch_folder.h"

namespace ingot::fuzz {

class Chance {
 public:
  explicit Chance(unsigned seed) : bits_(seed) {}

  size_t Below(size_t count) { return bits_() % count; }
  bool OneIn(size_t count) { return Below(count) == 0; }
  auto& Pick(auto&& items) { return items[Below(std::size(items))]; }
  // Near `old`, small, or at the edge of some type.
  int64_t Integer(int64_t old);
  double Real(double old);

 private:
  std::mt19937 bits_;
};

// Each target defines these two.
void Take(std::string_view input);
std::string Mutated(std::string_view input, Chance& chance);

// By libFuzzer's own mutations.
std::string MutatedBytes(std::string_view bytes);

// Returns whether `work` ended without a refusal.
bool Try(absl::FunctionRef<void()> work);

// The same folder for all inputs.
const ScratchFolder& Scratch();

}  // namespace ingot::fuzz
