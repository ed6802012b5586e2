#include "ops/strided.h"

#include <algorithm>

namespace ingot {

Sizes DenseStrides(const Sizes& sizes) {
  Sizes strides(sizes.size());
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= sizes[axis];
  }
  return strides;
}

Sizes BroadcastStrides(const Operand& operand, size_t rank) {
  Sizes strides = DenseStrides(operand.sizes());
  for (size_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.size(axis) == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - operand.rank(), 0);
  return strides;
}

void ForEachStretch(Threads& threads, const Sizes& sizes, std::span<const Sizes> strides,
                    absl::FunctionRef<void(const Stretch&)> visit) {
  // Innermost first, with neighbours merged where every array is dense across them.
  struct Level {
    int64_t size;
    std::array<int64_t, kMostStrided> steps;
  };
  absl::InlinedVector<Level, 6> levels;
  int64_t count = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    if (sizes[axis] == 1) continue;
    Level level{sizes[axis], {}};
    bool merges = !levels.empty();
    for (size_t i = 0; i < strides.size(); ++i) {
      level.steps[i] = strides[i][axis];
      merges = merges && level.steps[i] == levels.back().steps[i] * levels.back().size;
    }
    if (merges) {
      levels.back().size *= level.size;
    } else {
      levels.push_back(level);
    }
    count *= level.size;
  }
  if (levels.empty()) levels.push_back({1, {}});

  threads.ParallelRanges(count, kElementGrain, [&](size_t first, size_t end) {
    Stretch stretch{static_cast<int64_t>(first), 0, {}, levels[0].steps};
    Sizes places(levels.size());
    const auto move = [&](size_t level, int64_t by) {
      places[level] += by;
      for (size_t i = 0; i < strides.size(); ++i) stretch.offsets[i] += by * levels[level].steps[i];
    };
    for (size_t level = 0, rest = first; rest > 0; rest /= levels[level++].size)
      move(level, static_cast<int64_t>(rest % levels[level].size));
    for (; stretch.position < static_cast<int64_t>(end); stretch.position += stretch.length) {
      stretch.length =
          std::min(levels[0].size - places[0], static_cast<int64_t>(end) - stretch.position);
      visit(stretch);
      move(0, -places[0]);
      for (size_t level = 1; level < levels.size(); ++level) {
        move(level, 1);
        if (places[level] < levels[level].size) break;
        move(level, -levels[level].size);
      }
    }
  });
}

void CopyStrided(Threads& threads, size_t element_size, const Sizes& sizes, const std::byte* from,
                 const Sizes& strides, std::byte* to) {
  VisitSize(element_size, [&]<class T>(T) {
    ForEachStretch(threads, sizes, {&strides, 1}, [&](const Stretch& stretch) {
      const T* source = reinterpret_cast<const T*>(from) + stretch.offsets[0];
      T* target = reinterpret_cast<T*>(to) + stretch.position;
      const int64_t step = stretch.steps[0];
      const int64_t length = stretch.length;
      if (step == 1) {
        std::copy_n(source, length, target);
      } else {
        for (int64_t i = 0; i < length; ++i) target[i] = source[i * step];
      }
    });
  });
}

}  // namespace ingot
