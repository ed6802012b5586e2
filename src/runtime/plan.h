#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "graph/graph.h"
#include "ops/operator.h"

namespace ingot {

struct Workspace;

// A step that has just run. Its inputs are those of the first sequence; the data of the other
// sequences follows theirs, and `first_input_count` covers them all.
struct StepEvent {
  size_t index;  // Into the graph's nodes.
  Inputs inputs;
  size_t first_input_count;
  std::chrono::nanoseconds time;
};

// One run of a plan over independent sequences, each with its own inputs and sizes. Row-wise steps
// take the rows of all sequences at once, and any other step runs once per sequence, so nothing is
// padded and no sequence can affect another.
struct Call {
  size_t sequences;
  absl::FunctionRef<Operand(size_t sequence, size_t input)> feed;
  // The output is valid only during this call.
  absl::FunctionRef<void(size_t sequence, size_t output, const Operand&)> collect;
  std::function<void(const StepEvent&)> observe = {};
  // For a single sequence: gets the outputs as tensors, in place of `collect`.
  std::vector<Tensor>* taken = nullptr;
};

// A graph bound to its operators, with the lifetime of each value. Any number of threads may
// run it at once.
class Plan {
 public:
  explicit Plan(Graph graph);
  ~Plan();

  const Graph& graph() const { return graph_; }
  bool wants_many_rows() const;
  void Run(Threads& threads, const Call& call) const;
  // Runs a single sequence. The outputs own their elements.
  std::vector<Tensor> Run(Threads& threads, std::span<const Tensor> inputs) const;

 private:
  friend class Execution;

  struct Step {
    std::unique_ptr<Operator> op;
    Traits traits;
    bool takes_all_rows;
    std::vector<ValueId> dying = {};  // Values whose memory nothing reads after this step.
  };

  void FindLifetimes();

  Graph graph_;
  std::vector<Step> steps_;  // One per node.

  mutable std::mutex idle_mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

}  // namespace ingot
