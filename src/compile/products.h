#pragma once

#include <vector>

#include "base/threads.h"
#include "graph/graph.h"
#include "ingot/compute.h"

namespace ingot {

// A Linear node with constant weights, which can be packed ahead of time in any arithmetic.
class Product {
 public:
  static std::vector<Product> AllOf(const Graph& graph);

  size_t index() const { return index_; }
  Compute compute() const { return compute_; }

  // Notes rows that the product was really given. They steer its rounding.
  void Observe(std::span<const float> rows);
  // Replaces the node in `graph`, which is the one that this came from or a copy of it.
  void Pack(Threads& threads, Graph& graph, Compute compute);
  // The squared error of the packed product on the observed rows, over its squared result.
  double OwnError(Threads& threads, const Graph& graph) const;

 private:
  Product(const Graph& graph, size_t index);
  Tensor Packed(Threads& threads, Compute compute) const;

  size_t index_;
  Node plain_;
  Tensor weights_;
  Tensor bias_;
  size_t columns_;
  size_t channels_;
  Compute compute_ = Compute::kFp32;
  std::vector<float> mean_;
  std::vector<float> deviation_;
  std::vector<float> some_rows_;
};

}  // namespace ingot
