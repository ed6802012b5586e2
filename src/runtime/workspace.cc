#include "runtime/workspace.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/tensors.h"

namespace ingot {

void Arena::Reset(size_t values) {
  std::erase_if(buffers_, [](const Buffer& buffer) { return buffer.data() == nullptr; });
  const std::scoped_lock lock(returned_->mutex);
  std::ranges::move(returned_->buffers, std::back_inserter(buffers_));
  returned_->buffers.clear();
  std::ranges::sort(buffers_, {}, &Buffer::capacity);
  free_.resize(buffers_.size());
  std::iota(free_.begin(), free_.end(), 0);
  buffer_of_.assign(values, -1);
}

void Arena::EndCall() {
  held_.clear();
  const std::scoped_lock lock(returned_->mutex);
  returned_->wanted = std::exchange(taken_, 0);
}

// Takes the smallest free buffer that fits, and of equals the one freed last, which is likeliest to
// be in cache. If none fits, the largest grows, so there are never more buffers than live values.
std::byte* Arena::Allocate(ValueId id, size_t bytes) {
  if (free_.empty()) {
    free_.push_back(static_cast<int>(buffers_.size()));
    buffers_.emplace_back();
  }
  const auto capacity = [&](int index) { return buffers_[index].capacity(); };
  auto best = std::ranges::lower_bound(free_, bytes, {}, capacity);
  best = std::prev(
      best == free_.end() ? best : std::ranges::upper_bound(free_, capacity(*best), {}, capacity));
  buffer_of_[id] = *best;
  free_.erase(best);
#ifdef __SANITIZE_ADDRESS__
  buffers_[buffer_of_[id]] = {};  // A larger buffer would hide an access past the value's end.
#endif
  return buffers_[buffer_of_[id]].Reserve(bytes);
}

// Other values may copy a string's element, which points into its tensor. So it stays all the call.
void Arena::Hold(ValueId id, Tensor tensor) {
  const bool stays = tensor.dtype() == DType::kString;
  held_.emplace(stays ? kNoValue : id, std::move(tensor));
}

void Arena::Free(ValueId id) {
  held_.erase(id);
  const int freed = std::exchange(buffer_of_[id], -1);
  const auto capacity = [&](int index) { return buffers_[index].capacity(); };
  if (freed >= 0)
    free_.insert(std::ranges::upper_bound(free_, capacity(freed), {}, capacity), freed);
}

Tensor Arena::Take(const Operand& output) {
  constexpr size_t kLeastBytes = size_t{128} << 10;
  const size_t bytes = output.bytes();
  if (bytes < kLeastBytes || !IsNumeric(output.dtype)) return output.Copy();
  const auto buffer = std::ranges::find(buffers_, output.data, &Buffer::data);
  if (buffer == buffers_.end() || buffer->capacity() > 4 * bytes) return output.Copy();
  ++taken_;
  const std::shared_ptr<Buffer> owner(new Buffer(std::exchange(*buffer, {})),
                                      [home = std::weak_ptr(returned_)](Buffer* lent) {
                                        const std::unique_ptr<Buffer> dying(lent);
                                        const std::shared_ptr<Returned> returned = home.lock();
                                        if (!returned) return;
                                        const std::scoped_lock lock(returned->mutex);
                                        if (returned->buffers.size() < returned->wanted)
                                          returned->buffers.push_back(std::move(*dying));
                                      });
  return {output.dtype, output.View().shape(), {output.data, bytes}, owner};
}

size_t Arena::capacity() const {
  return std::transform_reduce(buffers_.begin(), buffers_.end(), size_t{0}, std::plus(),
                               [](const Buffer& buffer) { return buffer.capacity(); });
}

}  // namespace ingot
