#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/threads.h"
#include "graph/node.h"
#include "graph/operand.h"
#include "ingot/error.h"

namespace ingot {

// The inputs or outputs of a node. An optional one that is left out is null.
template <class T>
class Operands {
 public:
  explicit Operands(std::span<T* const> operands) : operands_(operands) {}

  size_t size() const { return operands_.size(); }
  T* Find(size_t index) const { return index < size() ? operands_[index] : nullptr; }
  T& operator[](size_t index) const;

 private:
  std::span<T* const> operands_;
};

using Inputs = Operands<const Operand>;
using Outputs = Operands<Operand>;

// Thrown by a shape rule, while compiling, that needs data which only a run will have. In a run,
// it is an error like any other.
struct NotKnownYet : Error {
  NotKnownYet() : Error(ErrorKind::kData, "a size overflows, or is not known") {}
};

// What the passes and the executor may assume of an operator. Masks have a bit per input.
struct Traits {
  static constexpr uint32_t kEvery = ~0U;

  // Each output element depends only on the input elements at its position.
  bool elementwise = false;
  // Each output element is a copy of an element of these inputs.
  uint32_t copies = 0;
  // The output is the first input under another shape, so it is never run.
  bool is_view = false;
  // If all other inputs are constants, the rows of many sequences may be run as one: these inputs
  // and the output are then given as flat arrays.
  uint32_t row_inputs = 0;
  // Has so many weights that it is efficient only on thousands of rows at once.
  bool wants_many_rows = false;
  // Reads the shapes of its inputs but not their elements.
  bool reads_shapes_only = false;

  // Sizes and owns its outputs: Make() is called in place of Run().
  bool makes_outputs = false;
  // Its inputs may be sequences and optionals.
  bool takes_containers = false;
  // Handles 16-bit floats itself. Any other operator is given them as float32.
  bool takes_halves = false;
  // Is neither folded nor merged with its twin.
  bool is_random = false;
  // Has subgraphs, so only a plan can run it.
  bool has_bodies = false;

  static bool Has(uint32_t mask, size_t input) {
    return mask == kEvery || (input < 32 && (mask >> input & 1U) != 0);
  }
};

// A subgraph that is ready to run. Its outputs own their elements.
using Body = std::function<std::vector<Tensor>(Threads&, std::span<const Tensor> inputs)>;
using BodyPlanner = absl::FunctionRef<Body(const Graph&)>;

class Operator {
 public:
  virtual ~Operator() = default;
  // Sets the type and shape of each output, and refuses inputs that Run() could not take. An
  // operator that makes its outputs gives what it can tell beforehand, and may leave some unknown.
  virtual void Infer(Inputs in, Outputs out) const = 0;
  // Fills the outputs, of which at least one is not empty.
  virtual void Run(Threads& threads, Inputs in, Outputs out) const = 0;
  // Returns each output that the operator has, with elements of its own.
  virtual std::vector<Tensor> Make(Threads& threads, Inputs in) const = 0;
  virtual void PlanBodies(BodyPlanner plan) = 0;
};

struct OperatorKind {
  std::function<std::unique_ptr<Operator>(const Node&)> bind;
  Traits traits;
};

// Null if there is no such operator.
const OperatorKind* FindOperator(std::string_view type);

// The types of all operators, in alphabetical order.
std::vector<std::string> OperatorTypes();

// Runs one node on tensors, outside any plan. An empty Tensor is an input that is left out.
std::vector<Tensor> Evaluate(Threads& threads, const Node& node, std::span<const Tensor> inputs);

}  // namespace ingot
