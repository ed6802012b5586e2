#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <memory>

namespace ingot {

// Where parallel work runs. Tasks never wait for each other, so any pool can implement this.
class Threads {
 public:
  using Task = absl::FunctionRef<void(size_t index)>;

  virtual ~Threads() = default;
  virtual size_t count() const = 0;
  // Calls `task` with each index below `tasks`, lowest first, and returns when all are done. If
  // some throw, it rethrows the exception of the lowest index, and may skip
  // later tasks. Any thread may call it, a task too.
  virtual void ParallelFor(size_t tasks, Task task) = 0;

  // Splits [0, size) into a range per thread, or fewer if they would be shorter than `grain`.
  void ParallelRanges(size_t size, size_t grain, absl::FunctionRef<void(size_t, size_t)> range);
};

// Runs everything on the calling thread.
Threads& CallingThread();

// The process's pool of `count` threads, the caller among them; 0 means one per usable CPU. Its
// workers start on first use, sleep when idle, and start again in the child of a fork.
std::shared_ptr<Threads> SharedPool(size_t count);

}  // namespace ingot
