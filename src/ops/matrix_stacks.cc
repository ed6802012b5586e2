#include "ops/matrix_stacks.h"

#include "ops/shapes.h"
#include "ops/strided.h"

namespace ingot {

MatrixStacks::MatrixStacks(const Operand& left, const Operand& right) {
  RequireRank(left, 1);
  RequireRank(right, 1);
  Shape a = left.shape;
  Shape b = right.shape;
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  rows_ = a[a.size() - 2];
  channels_ = Agreed(a.back(), b[b.size() - 2], "the inner sizes");
  columns_ = b.back();
  left_.shape.assign(a.begin(), a.end() - 2);
  right_.shape.assign(b.begin(), b.end() - 2);
  result_ = both_.shape = Broadcast(left_.shape, right_.shape);
  if (left.rank() > 1) result_.push_back(rows_);
  if (right.rank() > 1) result_.push_back(columns_);
}

void MatrixStacks::ForEachPair(Threads& threads,
                               absl::FunctionRef<void(Threads&, const Pair&)> multiply) const {
  const auto rows = static_cast<size_t>(rows_.value());
  if (right_.count() == 1) return multiply(threads, {0, 0, 0, rows * both_.count()});
  const Sizes left_strides = BroadcastStrides(left_, both_.rank());
  const Sizes right_strides = BroadcastStrides(right_, both_.rank());
  threads.ParallelFor(both_.count(), [&](size_t index) {
    Pair pair{0, 0, index, rows};
    for (size_t axis = both_.rank(), rest = index; axis-- > 0; rest /= both_.size(axis)) {
      pair.left += rest % both_.size(axis) * left_strides[axis];
      pair.right += rest % both_.size(axis) * right_strides[axis];
    }
    multiply(CallingThread(), pair);
  });
}

}  // namespace ingot
