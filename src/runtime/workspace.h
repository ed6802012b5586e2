#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/buffer.h"
#include "graph/node.h"
#include "graph/operand.h"

namespace ingot {

// Memory for the values of one call at a time. Sizes are known only as a call goes, so buffers are
// given out then, and kept for the next call.
class Arena {
 public:
  // Frees everything, for a call over a graph of that many values.
  void Reset(size_t values);
  void EndCall();
  std::byte* Allocate(ValueId id, size_t bytes);
  // Keeps a tensor that an operator made alive in place of a buffer.
  void Hold(ValueId id, Tensor tensor);
  // Does nothing for a value that has no buffer.
  void Free(ValueId id);
  // A finished output as a tensor of its own. A large one takes its buffer along, which comes back
  // when the tensor dies: fresh pages would cost more than a copy.
  Tensor Take(const Operand& output);
  size_t capacity() const;

 private:
  struct Returned {
    std::mutex mutex;
    std::vector<Buffer> buffers;
    size_t wanted = 0;
  };

  std::shared_ptr<Returned> returned_ = std::make_shared<Returned>();
  size_t taken_ = 0;  // In this call.
  std::vector<Buffer> buffers_;
  std::vector<int> free_;       // By capacity, then by when each was freed.
  std::vector<int> buffer_of_;  // For each value, or -1.
  std::multimap<ValueId, Tensor> held_;
};

// All that one call writes to. It is kept for the next, so a warm run allocates nothing.
struct Workspace {
  Arena arena;
  // For each value, an operand per sequence. Their data lies back to back.
  std::vector<std::vector<Operand>> operands;
  std::vector<Operand> stacked;
};

}  // namespace ingot
