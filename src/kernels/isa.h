#pragma once

#include <string_view>

namespace ingot::kernels {

// Of the architecture that this build is for, worst first.
enum class Isa {
#if defined(__aarch64__)
  kNeon,
  kNeonDot,
#else
  kPortable,
  kAvx2,
  kAvx2Vnni,
  kAvx512,
  kAvx512Vnni,
  kAvx512Zen,  // VNNI, on a core with more pipes that add than pipes that multiply.
#endif
};

std::string_view Name(Isa isa);

// The best instruction set of this CPU, no higher than the variable INGOT_ISA.
Isa ActiveIsa();

}  // namespace ingot::kernels
