#pragma once

#include "kernels/isa.h"

// The build of a Highway function that suits the active instruction set.
#if defined(__x86_64__)
#define INGOT_DISPATCH(function)                   \
  (ActiveIsa() >= Isa::kAvx512 ? &N_AVX3::function \
   : ActiveIsa() >= Isa::kAvx2 ? &N_AVX2::function \
                               : &HWY_STATIC_DISPATCH(function))
#else
#define INGOT_DISPATCH(function) HWY_STATIC_DISPATCH(function)
#endif
