#include "base/buffer.h"

#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "base/error.h"
#include "base/sizes.h"

namespace ingot {

void Buffer::Grow(size_t bytes) {
  // Huge pages spare the TLB, and keep a buffer's lines from colliding in the L2 cache.
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= kHugePage / 4 ? kHugePage : kCacheLine;
  const size_t capacity = CheckedAdd(bytes, alignment) / alignment * alignment;
  capacity_ = 0;
  memory_.reset();
  memory_.reset(std::aligned_alloc(alignment, capacity));
  if (!memory_) throw RunError("out of memory: cannot allocate {} bytes", bytes);
  if (alignment == kHugePage) madvise(memory_.get(), bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  capacity_ = capacity;
#ifdef __SANITIZE_ADDRESS__
  capacity_ = bytes;
  ASAN_POISON_MEMORY_REGION(static_cast<std::byte*>(memory_.get()) + bytes, capacity - bytes);
#endif
}

}  // namespace ingot
