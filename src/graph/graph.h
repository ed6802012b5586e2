#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "graph/node.h"
#include "graph/operand.h"

namespace ingot {

// Holds every element of a tensor. When the ends meet, the tensor is filled with that number.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool IsFilledWith(double number) const { return low == number && high == number; }
};

// A tensor in a graph, and what is known of it before a run.
struct Value : Operand {
  std::string name;
  Tensor constant;                              // Owns `data`.
  std::shared_ptr<const Shape> symbolic_owner;  // Owns `symbolic`.
  Bounds bounds;

  bool is_constant() const { return data != nullptr; }
  void SetConstant(Tensor tensor);
};

// Something that nodes can be added to: a graph, or a rewrite of one.
class Emitter {
 public:
  virtual ~Emitter() = default;
  virtual ValueId Constant(Tensor tensor) = 0;
  // Adds a node as it is, with a new value for each output that is not kNoValue.
  virtual std::vector<ValueId> Add(Node node) = 0;

  // Adds a copy of all nodes of `body`, and returns its outputs.
  std::vector<ValueId> Inline(const Graph& body, std::span<const ValueId> inputs);
  // Adds a node with one output, in the newest opset, and returns that output.
  ValueId Emit(std::string type, std::vector<ValueId> inputs, Attributes attributes = {});
  ValueId Ints(const std::vector<int64_t>& elements);
  ValueId Int(int64_t scalar);
  ValueId Float(float scalar);
};

struct Graph final : Emitter {
  struct Port {
    std::string name;
    ValueId value;
  };

  std::deque<Value> values;  // A deque, so that adding one moves no other.
  std::vector<Node> nodes;   // Each after those whose outputs it reads.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // A subgraph is closed: the outer values that it reads are this many last inputs, both of itself
  // and of its node.
  size_t captures = 0;

  ValueId NewValue(std::string name = {});
  ValueId AddInput(const std::string& name, DType dtype, const Shape& shape);
  ValueId Constant(Tensor tensor) override;
  std::vector<ValueId> Add(Node node) override;

  // Drops the nodes and constants that no output depends on.
  void RemoveUnused();
};

// Replaces each subgraph of each node by a copy that `edit` has changed.
void EditSubgraphs(Graph& graph, const std::function<void(Graph&)>& edit);

// A line per node, with the types of its outputs.
std::string format_as(const Graph& graph);

}  // namespace ingot
