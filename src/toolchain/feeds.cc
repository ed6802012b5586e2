#include "toolchain/feeds.h"

#include <algorithm>

namespace ingot::toolchain {

Feeds Feeds::Subset(std::vector<size_t> indices) const {
  const size_t size = indices.size();
  return {origin, size,
          [all = at, indices = std::move(indices)](size_t i) { return all(indices[i]); }};
}

Feeds Feeds::First(size_t most) const { return {origin, std::min(count, most), at}; }

std::optional<int64_t> FixedSize(const TensorInfo& input, size_t axis) {
  if (!input.shape || axis >= input.shape->size()) return std::nullopt;
  const auto* size = std::get_if<int64_t>(&(*input.shape)[axis]);
  return size != nullptr ? std::optional(*size) : std::nullopt;
}

}  // namespace ingot::toolchain
