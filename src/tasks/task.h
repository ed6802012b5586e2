#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "models/families.h"

namespace ingot {

struct TaskMethod;

// A place in the list of task_list.h. A task needs a name here only if other code singles it out.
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

std::vector<Task> AllTasks();
// The hub's name for it.
std::string_view Name(Task task);
// Also takes the aliases that the hub and transformers use.
Task ParseTask(std::string_view name);
// From the name of a class of transformers, if that is enough to tell.
std::optional<Task> TaskOfArchitecture(std::string_view name);
const TaskMethod& MethodOf(Task task);
const TaskMethod& MethodNamed(std::string_view name);
Head HeadOf(Task task);
bool TakesImages(Task task);

}  // namespace ingot
