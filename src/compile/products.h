#pragma once

#include <vector>

#include "base/threads.h"
#include "graph/graph.h"
#include "ingot/compute.h"

namespace ingot {

// A Linear or a convolution with constant weights, which can be packed ahead of time in any
// arithmetic. Both take their channels from the last axis.
class Product {
 public:
  static std::vector<Product> AllOf(const Graph& graph);

  size_t index() const { return index_; }
  Compute compute() const { return compute_; }
  bool is_linear() const { return node_.type == "ingot.PackedLinear"; }

  // Notes rows that the product was really given, of which `first` is the first sample's. They
  // steer its rounding.
  void Observe(const Operand& first, std::span<const float> rows);
  // Replaces the node in `graph`, which is the one that this came from or a copy of it.
  void Pack(Threads& threads, Graph& graph, Compute compute);
  // The squared error of the packed product on observed input, over its squared result.
  double OwnError(Threads& threads, const Graph& graph) const;

 private:
  Product(const Graph& graph, size_t index);
  Node NodeFor(Compute compute) const;
  Tensor Packed(Threads& threads, Compute compute) const;

  size_t index_;
  Node node_;  // The packed one, but for its weights and its arithmetic.
  Tensor weights_;
  Tensor bias_;
  Compute compute_ = Compute::kFp32;
  std::vector<float> mean_;
  std::vector<float> deviation_;
  Tensor sample_;
};

}  // namespace ingot
