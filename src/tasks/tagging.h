#pragma once

#include <optional>
#include <vector>

#include "ingot/tasks.h"
#include "tasks/engine.h"
#include "tasks/tags.h"

namespace ingot {

// How one call finds spans: its options, checked and completed from the model.
struct Tagging {
  Tagging(const Engine& engine, const EntityOptions& options);

  const Reading& reading;
  std::vector<Tag> tags;        // For each label.
  std::vector<bool> is_wanted;  // For each label, whether its category was asked for.
  Aggregation aggregation;      // Never kAuto.
  // With kSimple, whether a word is taken whole if any token of it is wanted.
  bool covers_words = false;
  // Only with kViterbi.
  std::optional<SpanScheme> scheme;
  TransitionBiases biases;

  // The tokens of a window, and how many of them the next one repeats.
  size_t room;
  size_t stride;
};

}  // namespace ingot
