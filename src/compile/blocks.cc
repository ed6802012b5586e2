#include "compile/blocks.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

namespace ingot {
namespace {

// Larger blocks, and a scale for each row, are made of these.
constexpr size_t kSize = 32;

using Block = std::span<const float, kSize>;

// Whether each weight is a byte's worth of steps of `scale`, which it then writes plus 128.
bool Fits(Block block, float scale, uint8_t* bytes) {
  // The kernel multiplies the scale by 2^-28.
  if (!(std::abs(scale) > 0x1p-90f && std::isfinite(scale))) return false;
  const float inverse = 1 / scale;
  for (const float weight : block) {
    const float raised = weight * inverse + 128.5f;
    if (!(raised >= 0 && raised < 256)) return false;
    *bytes = static_cast<uint8_t>(raised);
    if (static_cast<float>(*bytes++ - 128) * scale != weight) return false;
  }
  return true;
}

// The largest weight is some number of steps. Quantisers mostly make it the end of their range.
std::optional<float> ScaleOf(Block block, uint8_t* bytes) {
  const float peak = std::ranges::max(block, {}, [](float weight) { return std::abs(weight); });
  if (peak == 0) return Fits(block, 1, bytes) ? std::optional(0.0f) : std::nullopt;
  const auto with_steps = [&](int steps) -> std::optional<float> {
    // The peak was rounded, and so is this quotient.
    const auto near = std::bit_cast<uint32_t>(-peak / static_cast<float>(steps));
    for (const uint32_t bits : {near, near + 1, near - 1}) {
      if (Fits(block, std::bit_cast<float>(bits), bytes)) return std::bit_cast<float>(bits);
    }
    return std::nullopt;
  };
  for (const int steps : {8, 7, 128, 127}) {
    if (const auto scale = with_steps(steps)) return scale;
  }
  for (int steps = 3; steps < 127; ++steps) {
    if (const auto scale = with_steps(steps)) return scale;
  }
  return std::nullopt;
}

// In place: two values to a byte.
void Halve(std::vector<uint8_t>& values) {
  for (size_t i = 0; i < values.size() / 2; ++i)
    values[i] = (values[2 * i] - 120) | (values[2 * i + 1] - 120) << 4;
  values.resize(values.size() / 2);
}

}  // namespace

std::optional<FoundBlocks> FindBlocks(Threads& threads, std::span<const float> weights,
                                      size_t channels) {
  // Fewer stay in cache as floats.
  constexpr size_t kLeastWeights = size_t{1} << 16;
  const auto block_at = [&](size_t index) { return weights.subspan(index * kSize).first<kSize>(); };
  if (std::array<uint8_t, kSize> bytes{}; channels % kSize != 0 || weights.size() < kLeastWeights ||
                                          !ScaleOf(block_at(0), bytes.data())) {
    return std::nullopt;
  }
  FoundBlocks found{
      {8, kSize}, std::vector<uint8_t>(weights.size()), std::vector<float>(weights.size() / kSize)};
  std::atomic<bool> fails = false;
  threads.ParallelRanges(weights.size() / channels, 1, [&](size_t first, size_t end) {
    for (size_t index = first * channels / kSize; index < end * channels / kSize && !fails;
         ++index) {
      uint8_t* const bytes = &found.values[index * kSize];
      const bool goes_on =
          index % (channels / kSize) > 0 && Fits(block_at(index), found.scales[index - 1], bytes);
      const auto scale = goes_on ? found.scales[index - 1] : ScaleOf(block_at(index), bytes);
      if (!scale) fails = true;
      found.scales[index] = scale.value_or(0);
    }
  });
  if (fails) return std::nullopt;
  if (std::ranges::all_of(found.values, [](uint8_t x) { return x >= 120 && x < 136; })) {
    found.blocks.bits = 4;
    Halve(found.values);
  }
  return found;
}

}  // namespace ingot
