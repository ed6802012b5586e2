#include "kernels/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/activation.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

void Activate(Activation activation, std::span<const float> in, float* out) {
  WithActivation(activation, [&]<Activation kActivation>() HWY_ATTR {
    ForEachVector(in.size(), [&](size_t i, size_t lanes) HWY_ATTR {
      Store(Activated<kActivation>(Load(&in[i], lanes)), out + i, lanes);
    });
  });
}

}  // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

void Activate(Activation activation, std::span<const float> in, float* out) {
  INGOT_DISPATCH(Activate)(activation, in, out);
}

}  // namespace ingot::kernels
#endif
