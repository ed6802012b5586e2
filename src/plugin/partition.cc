#include "plugin/partition.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "compile/compile.h"
#include "compile/graph_file.h"
#include "plugin/payload.h"
#include "plugin/view.h"
#include "runtime/symbol_sizes.h"

namespace ingot::plugin {
namespace {

std::vector<std::optional<size_t>> Slots(const std::vector<Ort::ConstValueInfo>& wanted,
                                         const std::vector<Ort::ConstValueInfo>& offered) {
  std::map<std::string, std::optional<size_t>> by_name;
  for (size_t slot = 0; slot < offered.size(); ++slot) by_name[offered[slot].GetName()] = slot;
  std::vector<std::optional<size_t>> slots;
  slots.reserve(wanted.size());
  for (const auto& value : wanted)
    slots.push_back(by_name[value != nullptr ? value.GetName() : ""]);
  return slots;
}

// Whether the inputs are as the passes assumed: their ranks, fixed sizes and equal sizes.
bool Fits(const Graph& graph, std::span<const Tensor> inputs) {
  SymbolSizes sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& assumed = graph.values[graph.inputs[i].value].shape;
    if (assumed.size() != inputs[i].shape().size()) return false;
    for (size_t axis = 0; axis < assumed.size(); ++axis) {
      const int64_t size = inputs[i].shape()[axis];
      if (sizes.Expected(assumed[axis], size) != size) return false;
    }
  }
  return true;
}

// Keeps as much of what the graph declares of its inputs as these bear out.
void Accommodate(Graph& graph, std::span<const Tensor> inputs) {
  std::map<std::pair<Dim::Symbol, int64_t>, Dim> symbols;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& value = graph.values[graph.inputs[i].value];
    const bool has_rank = value.known() && value.rank() == inputs[i].shape().size();
    Shape shape;
    for (const int64_t size : inputs[i].shape()) {
      const Dim declared = has_rank ? value.shape[shape.size()] : Dim::Unknown();
      if (declared.is_concrete()) {
        shape.push_back(declared == size ? declared : Dim::Unknown());
      } else {
        shape.push_back(
            symbols.try_emplace({declared.symbols()[0], size}, Dim::Unknown()).first->second);
      }
    }
    value.Set(inputs[i].dtype(), shape);
  }
}

void CopyOut(const Operand& result, Ort::KernelContext context, size_t slot) {
  const Sizes sizes = result.sizes();
  Ort::UnownedValue output = context.GetOutput(slot, sizes.data(), sizes.size());
  const auto expected = static_cast<DType>(output.GetTensorTypeAndShapeInfo().GetElementType());
  if (result.dtype != expected) {
    throw RunError("output {} is {}, but the model says {}", slot + 1, Name(result.dtype),
                   Name(expected));
  }
  if (result.count() == 0) return;
  const Tensor stored = ToStored(result.View());
  std::ranges::copy(stored.bytes(), static_cast<std::byte*>(output.GetTensorMutableRawData()));
}

}  // namespace

Partition::Partition(Container payload, Ort::ConstNode original, Ort::ConstNode fused)
    : OrtNodeComputeInfo{ORT_API_VERSION},
      payload_(std::move(payload)),
      input_slots_(Slots(original.GetInputs(), fused.GetInputs())),
      output_slots_(Slots(original.GetOutputs(), fused.GetOutputs())) {
  if (payload_.Has("stamp")) plans_.emplace_back(LoadGraph(payload_));
  const Graph ports = plans_.empty() ? SourceOf(payload_).graph : plans_[0].graph();
  if (ports.inputs.size() != input_slots_.size() || ports.outputs.size() != output_slots_.size() ||
      std::ranges::count(input_slots_, std::optional<size_t>()) > 0) {
    throw DataError("the node does not have the inputs and outputs of its partition");
  }
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return Guarded(ORT_INVALID_ARGUMENT,
                   [&] { static_cast<Partition*>(self)->Run(Ort::KernelContext(context)); });
  };
}

// The host holds a run only to the model's own inputs, and not even there to the names of axes.
const Plan& Partition::PlanFor(Threads& threads, std::span<const Tensor> inputs) {
  const std::scoped_lock lock(mutex_);
  for (const Plan& plan : plans_) {
    if (Fits(plan.graph(), inputs)) return plan;
  }
  Graph graph = SourceOf(payload_).graph;
  Accommodate(graph, inputs);
  const auto arithmetic = ParseCompute(payload_.Text("compute"));
  return plans_.emplace_back(Compile(threads, std::move(graph), arithmetic).graph);
}

void Partition::Run(Ort::KernelContext context) {
  absl::InlinedVector<Tensor, 4> inputs;
  for (const auto& slot : input_slots_) inputs.push_back(Borrowed(context.GetInput(slot.value())));
  HostThreads threads(context);
  const auto feed = [&](size_t, size_t input) { return Operand::Of(inputs[input]); };
  const auto collect = [&](size_t, size_t output, const Operand& result) {
    if (const auto slot = output_slots_[output]) CopyOut(result, context, *slot);
  };
  PlanFor(threads, inputs).Run(threads, {1, feed, collect});
}

}  // namespace ingot::plugin
