#include "runtime/workspace.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ingot {

void Arena::Reset(size_t values) {
  free_.resize(buffers_.size());
  std::iota(free_.begin(), free_.end(), 0);
  buffer_of_.assign(values, -1);
  held_.clear();
}

// Takes the smallest free buffer that fits, and of equals the one freed last, which is likeliest to
// be in cache. If none fits, the largest grows, so there are never more buffers than live values.
std::byte* Arena::Allocate(ValueId id, size_t bytes) {
  if (free_.empty()) {
    free_.push_back(static_cast<int>(buffers_.size()));
    buffers_.emplace_back();
  }
  const auto best = std::ranges::min_element(free_.rbegin(), free_.rend(), {}, [&](int index) {
    const size_t capacity = buffers_[index].capacity();
    return capacity >= bytes ? std::pair(false, capacity) : std::pair(true, bytes - capacity);
  });
  buffer_of_[id] = *best;
  free_.erase(std::next(best).base());
  return buffers_[buffer_of_[id]].Reserve(bytes);
}

void Arena::Free(ValueId id) {
  // Other values may have copied a string's element, which points into its tensor.
  std::erase_if(held_, [&](const auto& entry) {
    return entry.first == id && entry.second.dtype() != DType::kString;
  });
  if (buffer_of_[id] >= 0) free_.push_back(std::exchange(buffer_of_[id], -1));
}

size_t Arena::capacity() const {
  return std::transform_reduce(buffers_.begin(), buffers_.end(), size_t{0}, std::plus(),
                               [](const Buffer& buffer) { return buffer.capacity(); });
}

}  // namespace ingot
