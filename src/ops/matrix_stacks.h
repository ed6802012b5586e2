#pragma once

#include "ops/operator.h"

namespace ingot {

// The two sides of a matrix product as stacks of matrices, which broadcast. A vector on the left is
// one row, and on the right one column.
class MatrixStacks {
 public:
  MatrixStacks(const Operand& left, const Operand& right);

  const Shape& result() const { return result_; }

  // The rest needs concrete shapes.
  struct Pair {
    size_t left;  // The number of a matrix in its stack.
    size_t right;
    size_t result;
    // With one matrix on the right, the whole left side is one matrix.
    size_t rows;
  };

  size_t channels() const { return static_cast<size_t>(channels_.value()); }
  size_t columns() const { return static_cast<size_t>(columns_.value()); }
  void ForEachPair(Threads& threads, absl::FunctionRef<void(Threads&, const Pair&)> multiply) const;

 private:
  Operand left_, right_, both_;  // Only the shapes of the stacks.
  Dim rows_, channels_, columns_;
  Shape result_;
};

}  // namespace ingot
