#pragma once

// Windows over images whose channels are their last axis, and do not mix.

#include "base/threads.h"
#include "kernels/windows.h"

namespace ingot::kernels {

enum class Pooling { kMax, kMean, kMeanWithPadding };

struct Pool {
  Pooling pooling;
  const float* in;
  size_t batch;
  WindowAxes axes;
  size_t channels;
  float* out;
};

void PoolChannels(Threads& threads, const Pool& pool);

}  // namespace ingot::kernels
