#pragma once

// ONNX Runtime's API, which is found at run time and never linked.

#define ORT_API_MANUAL_INIT
#include <absl/functional/function_ref.h>
#include <onnxruntime_cxx_api.h>

#include <atomic>

#include "base/threads.h"

namespace ingot::plugin {

inline constexpr const char* kProviderName = "IngotExecutionProvider";

// No exception may leave a callback. A model or an input that cannot be used gives `bad_data`.
OrtStatus* Guarded(OrtErrorCode bad_data, absl::FunctionRef<void()> work) noexcept;

// The host's intra-op pool, for one call of a kernel.
class HostThreads final : public Threads {
 public:
  explicit HostThreads(Ort::KernelContext context) : context_(context) {}

  // The host does not tell its pool's size. With fewer threads, each takes several shares.
  size_t count() const override;
  void ParallelFor(size_t tasks, Task task) override;

 private:
  Ort::KernelContext context_;
  std::atomic<bool> is_busy_ = false;
};

}  // namespace ingot::plugin
