// Runs a plan.

#include <algorithm>
#include <deque>
#include <thread>

#include "base/sizes.h"
#include "graph/tensors.h"
#include "ingot/interruption.h"
#include "runtime/plan.h"
#include "runtime/symbol_sizes.h"
#include "runtime/workspace.h"

namespace ingot {

class Execution {
 public:
  Execution(const Plan& plan, Workspace& workspace, Threads& threads, const Call& call)
      : plan_(plan), graph_(plan.graph_), workspace_(workspace), threads_(threads), call_(call) {
    workspace_.arena.Reset(graph_.values.size());
    workspace_.operands.resize(graph_.values.size());
  }

  void Run() {
    Feed();
    for (size_t index = 0; index < plan_.steps_.size(); ++index) {
      Interruption::Point();
      try {
        call_.observe ? RunObservedStep(index) : RunStep(index);
      } catch (const Error& error) {
        throw Located(graph_.nodes[index].Label(), error);
      }
      for (const ValueId id : plan_.steps_[index].dying) workspace_.arena.Free(id);
    }
    for (size_t sequence = 0; sequence < call_.sequences; ++sequence) {
      for (size_t i = 0; i < graph_.outputs.size(); ++i) {
        const Operand& output = OperandOf(graph_.outputs[i].value, sequence);
        call_.taken != nullptr ? call_.taken->push_back(workspace_.arena.Take(output))
                               : call_.collect(sequence, i, output);
      }
    }
    workspace_.arena.EndCall();
  }

 private:
  const Operand& OperandOf(ValueId id, size_t sequence) const {
    const Value& value = graph_.values[id];
    if (value.is_constant()) return value;
    return workspace_.operands[id][sequence];
  }

  std::span<Operand> Parts(ValueId id) {
    std::vector<Operand>& parts = workspace_.operands[id];
    if (parts.size() < call_.sequences) parts.resize(call_.sequences);
    return std::span(parts).first(call_.sequences);
  }

  size_t TotalCount(ValueId id) const {
    size_t count = 0;
    for (size_t s = 0; s < call_.sequences; ++s) count += OperandOf(id, s).count();
    return count;
  }

  void Allocate(ValueId id) {
    size_t bytes = 0;
    for (const Operand& part : Parts(id)) {
      bytes = CheckedAdd(bytes, CheckedByteSize(part.dtype, part.sizes()));
    }
    std::byte* next = workspace_.arena.Allocate(id, bytes);
    for (Operand& part : Parts(id)) part.data = std::exchange(next, next + part.bytes());
  }

  // The passes relied on what the graph declares of its inputs, equal symbols included.
  void CheckInputs(size_t sequence) const {
    SymbolSizes sizes;
    for (const auto& [name, id] : graph_.inputs) {
      const Value& declared = graph_.values[id];
      const Operand& given = OperandOf(id, sequence);
      if (!declared.known() || (IsContainer(given.dtype) && given.dtype == declared.dtype))
        continue;
      bool fits = declared.dtype == given.dtype && declared.rank() == given.rank();
      for (size_t axis = 0; fits && axis < given.rank(); ++axis) {
        const Dim& dim = declared.shape[axis];
        fits = dim.Least() <= given.shape[axis].Least() && given.shape[axis].Most() <= dim.Most();
        const int64_t size = given.shape[axis].value();
        if (const int64_t earlier = sizes.Expected(dim, size); fits && earlier != size) {
          throw DataError(
              "the input {:?} is {}, but the model says that axis {} is as long as an "
              "earlier axis of size {}",
              name, given, axis, earlier);
        }
      }
      if (!fits) throw DataError("the input {:?} must be {}, but is {}", name, declared, given);
    }
  }

  void Feed() {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const ValueId id = graph_.inputs[i].value;
      for (size_t s = 0; s < call_.sequences; ++s) Parts(id)[s] = call_.feed(s, i);
      if (call_.sequences == 1) continue;
      Allocate(id);
      for (size_t s = 0; s < call_.sequences; ++s) {
        std::copy_n(call_.feed(s, i).data, Parts(id)[s].bytes(), Parts(id)[s].data);
      }
    }
    for (size_t s = 0; s < call_.sequences; ++s) CheckInputs(s);
  }

  // The operands of one run of a step.
  struct Selection {
    absl::InlinedVector<const Operand*, 8> in;
    absl::InlinedVector<Operand*, 4> out;

    void Run(const Operator& op, Threads& threads) const {
      const auto has_elements = [](const Operand* x) { return x != nullptr && x->count() > 0; };
      if (std::ranges::any_of(out, has_elements)) op.Run(threads, Inputs(in), Outputs(out));
    }
  };

  Selection Select(const Node& node, size_t sequence) {
    Selection selection;
    for (const ValueId id : node.inputs)
      selection.in.push_back(id == kNoValue ? nullptr : &OperandOf(id, sequence));
    for (const ValueId id : node.outputs)
      selection.out.push_back(id == kNoValue ? nullptr : &Parts(id)[sequence]);
    return selection;
  }

  // Flat arrays that span all sequences.
  Selection SelectAll(const Node& node, const Traits& traits) {
    Selection selection = Select(node, 0);
    workspace_.stacked.resize(node.inputs.size() + 1);
    const auto stack = [&](ValueId id, size_t slot) {
      const Operand& first = OperandOf(id, 0);
      workspace_.stacked[slot] = {first.dtype, {static_cast<int64_t>(TotalCount(id))}, first.data};
      return &workspace_.stacked[slot];
    };
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || !Traits::Has(traits.row_inputs, i)) continue;
      selection.in[i] = stack(node.inputs[i], i);
    }
    selection.out[0] = stack(node.outputs[0], node.inputs.size());
    return selection;
  }

  // The passes widen 16-bit floats only where they know the types of a node's inputs.
  bool NeedsWidening(const Node& node, const Traits& traits) const {
    if (traits.takes_halves || traits.is_view || traits.copies != 0) return false;
    const auto is_unknown = [&](ValueId id) {
      return id != kNoValue && !graph_.values[id].known();
    };
    const auto is_half = [&](ValueId id) {
      return id != kNoValue && IsHalf(OperandOf(id, 0).dtype);
    };
    return std::ranges::any_of(node.inputs, is_unknown) &&
           std::ranges::any_of(node.inputs, is_half);
  }

  std::vector<Tensor> MakeWidened(const Node& node, const Plan::Step& step, Selection selection) {
    DType type = DType::kUnknown;  // Of the first float.
    std::deque<Tensor> held;
    std::deque<Operand> wide;
    for (const Operand*& input : selection.in) {
      if (input == nullptr) continue;
      if (type == DType::kUnknown && IsFloating(input->dtype)) type = input->dtype;
      if (!IsHalf(input->dtype)) continue;
      held.push_back(Converted(input->View(), DType::kFloat32));
      input = &wide.emplace_back(Operand::Of(held.back()));
    }
    step.op->Infer(Inputs(selection.in), Outputs(selection.out));
    std::vector<Tensor> made(selection.out.size());
    if (step.traits.makes_outputs) {
      made = step.op->Make(threads_, Inputs(selection.in));
    } else {
      for (size_t i = 0; i < made.size(); ++i) {
        Operand* output = selection.out[i];
        if (output == nullptr) continue;
        const Sizes sizes = output->sizes();
        made[i] = Tensor(output->dtype, {sizes.begin(), sizes.end()});
        *output = Operand::Of(made[i]);
      }
      selection.Run(*step.op, threads_);
    }
    const size_t narrowed = node.type == "LayerNormalization" ? 1 : made.size();
    for (Tensor& output : std::span(made).first(narrowed)) {
      if (IsHalf(type) && output.dtype() == DType::kFloat32) output = Converted(output, type);
    }
    return made;
  }

  void RunMakingStep(const Node& node, const Plan::Step& step, bool widens) {
    std::vector<std::vector<Tensor>> made;
    for (size_t s = 0; s < call_.sequences; ++s) {
      const Selection selection = Select(node, s);
      made.push_back(widens ? MakeWidened(node, step, selection)
                            : step.op->Make(threads_, Inputs(selection.in)));
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      if (id == kNoValue) continue;
      for (size_t s = 0; s < call_.sequences; ++s) {
        if (i >= made[s].size()) throw DataError("there is no output {}", i + 1);
        Parts(id)[s] = Operand::Of(made[s][i]);
        workspace_.arena.Hold(id, made[s][i]);
      }
      if (call_.sequences == 1 || IsContainer(made[0][i].dtype())) continue;
      Allocate(id);
      for (size_t s = 0; s < call_.sequences; ++s)
        std::ranges::copy(made[s][i].bytes(), Parts(id)[s].data);
    }
  }

  void RunStep(size_t index) {
    // With this many sequences for each, threads take whole ones and need not meet in between.
    constexpr size_t kSequencesPerThread = 4;
    const Node& node = graph_.nodes[index];
    const Plan::Step& step = plan_.steps_[index];
    if (NeedsWidening(node, step.traits)) return RunMakingStep(node, step, /*widens=*/true);
    for (size_t s = 0; s < call_.sequences; ++s) {
      const Selection selection = Select(node, s);
      step.op->Infer(Inputs(selection.in), Outputs(selection.out));
      if (step.traits.is_view) selection.out[0]->data = selection.in[0]->data;
    }
    if (step.traits.is_view) return;
    if (step.traits.makes_outputs) return RunMakingStep(node, step, /*widens=*/false);
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) Allocate(id);
    }
    if (step.takes_all_rows && call_.sequences > 1) {
      SelectAll(node, step.traits).Run(*step.op, threads_);
    } else if (call_.sequences >= kSequencesPerThread * threads_.count()) {
      threads_.ParallelFor(call_.sequences,
                           [&](size_t s) { Select(node, s).Run(*step.op, CallingThread()); });
    } else {
      for (size_t s = 0; s < call_.sequences; ++s) Select(node, s).Run(*step.op, threads_);
    }
  }

  void RunObservedStep(size_t index) {
    const auto start = std::chrono::steady_clock::now();
    RunStep(index);
    const auto time = std::chrono::steady_clock::now() - start;
    const Node& node = graph_.nodes[index];
    const size_t count = node.input(0) == kNoValue ? 0 : TotalCount(node.inputs[0]);
    call_.observe({index, Inputs(Select(node, 0).in), count, time});
  }

  const Plan& plan_;
  const Graph& graph_;
  Workspace& workspace_;
  Threads& threads_;
  const Call& call_;
};

// In the child of a fork, the mutex may be held by a thread that is gone. Plans then do without
// their idle workspaces.
static std::unique_lock<std::mutex> LockUnlessAbandoned(std::mutex& mutex) {
  constexpr int kMostTries = 100;
  std::unique_lock lock(mutex, std::defer_lock);
  for (int tries = 0; tries < kMostTries && !lock.try_lock(); ++tries) std::this_thread::yield();
  return lock;
}

void Plan::Run(Threads& threads, const Call& call) const {
  // A workspace that one large call has grown past this is given back to the system.
  constexpr size_t kMostBytesKept = size_t{1} << 30;
  if (call.sequences == 0) return;
  std::unique_ptr<Workspace> workspace;
  if (const auto lock = LockUnlessAbandoned(idle_mutex_); lock && !idle_.empty()) {
    workspace = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!workspace) workspace = std::make_unique<Workspace>();

  Execution(*this, *workspace, threads, call).Run();

  const auto lock = LockUnlessAbandoned(idle_mutex_);
  if (lock && workspace->arena.capacity() <= kMostBytesKept) idle_.push_back(std::move(workspace));
}

std::vector<Tensor> Plan::Run(Threads& threads, std::span<const Tensor> inputs) const {
  std::vector<Tensor> outputs;
  Run(threads, {1,
                [&](size_t, size_t input) { return Operand::Of(inputs[input]); },
                [](size_t, size_t, const Operand&) {},
                {},
                &outputs});
  return outputs;
}

}  // namespace ingot
