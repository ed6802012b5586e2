#pragma once

#include <deque>
#include <mutex>

#include "base/container.h"
#include "ingot/compute.h"
#include "plugin/host.h"
#include "runtime/plan.h"

namespace ingot::plugin {

// What the host runs in place of a fused node. Any number of threads may run it at once.
class Partition final : public OrtNodeComputeInfo {
 public:
  // `original` has the payload's inputs and outputs in order. `fused` may order them otherwise.
  Partition(Container payload, Ort::ConstNode original, Ort::ConstNode fused);

 private:
  void Run(Ort::KernelContext context);
  const Plan& PlanFor(Threads& threads, std::span<const Tensor> inputs);

  Container payload_;
  // Indices in the fused node, which lacks the outputs that nothing reads.
  std::vector<std::optional<size_t>> input_slots_;
  std::vector<std::optional<size_t>> output_slots_;
  std::mutex mutex_;
  std::deque<Plan> plans_;
};

}  // namespace ingot::plugin
