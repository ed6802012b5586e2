#pragma once

// From logits to scores.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace ingot {

enum class Scoring { kNone, kSigmoid, kSoftmax };

// From "none", "sigmoid" or "softmax".
Scoring ParseScoring(std::string_view name);

std::vector<float> Scores(Scoring scoring, std::span<const float> logits);

// The indices of the `count` largest, largest first, and equal ones in their own order. Callers
// rank logits, because scores saturate into ties.
std::vector<size_t> Best(std::span<const float> values, std::optional<size_t> count = {});

}  // namespace ingot
