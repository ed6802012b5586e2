#pragma once

#include <string_view>

namespace ingot::kernels {

enum class Isa {
  kPortable,
  kAvx2,
  kAvx2Vnni,
  kAvx512,
  kAvx512Vnni,
  kAvx512Zen,  // VNNI, on a core with more pipes that add than pipes that multiply.
};

std::string_view Name(Isa isa);

// The best instruction set of this CPU, no higher than the variable INGOT_ISA.
Isa ActiveIsa();

}  // namespace ingot::kernels
