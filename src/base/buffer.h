#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace ingot {

// Uninitialised memory, aligned to a cache line, that grows on demand and is kept for reuse.
class Buffer {
 public:
  // Room for `count` elements. Growing discards the contents.
  template <class T = std::byte>
  T* Reserve(size_t count) {
    if (count * sizeof(T) > capacity_ || !memory_) Grow(count * sizeof(T));
    return static_cast<T*>(memory_.get());
  }

  const void* data() const { return memory_.get(); }
  size_t capacity() const { return capacity_; }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  void Grow(size_t bytes);

  std::unique_ptr<void, Free> memory_;
  size_t capacity_ = 0;
};

}  // namespace ingot
