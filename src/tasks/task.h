#pragma once

#include <string_view>

#include "models/families.h"

namespace ingot {

enum class Task {
  kEmbed,
  kRerank,
  kClassify,
  kZeroShot,
  kEntities,
  kAnswer,
  kFillMask,
  kEmbedImages,
  kClassifyImages
};

// The hub's name for it.
std::string_view Name(Task task);
// Also takes the aliases that the hub and transformers use.
Task ParseTask(std::string_view name);
// The method that does it.
std::string_view MethodOf(Task task);
Head HeadOf(Task task);
inline bool TakesImages(Task task) { return task >= Task::kEmbedImages; }

}  // namespace ingot
