#include "tasks/task.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "tasks/task_list.h"

namespace ingot {
namespace {

const TaskRow& RowOf(Task task) { return kTasks[static_cast<size_t>(task)]; }

std::optional<Task> FindTask(const auto& fits) {
  const auto* row = std::ranges::find_if(kTasks, fits);
  if (row == kTasks.end()) return std::nullopt;
  return static_cast<Task>(row - kTasks.begin());
}

}  // namespace

std::string_view Name(Task task) { return RowOf(task).name; }
const TaskMethod& MethodOf(Task task) { return *RowOf(task).method; }
Head HeadOf(Task task) { return RowOf(task).head; }
bool TakesImages(Task task) { return RowOf(task).takes_images; }

std::vector<Task> AllTasks() {
  std::vector<Task> tasks;
  for (size_t i = 0; i < kTasks.size(); ++i) tasks.push_back(static_cast<Task>(i));
  return tasks;
}

Task ParseTask(std::string_view name) {
  const auto task =
      FindTask([&](const TaskRow& row) { return name == row.name || name == row.alias; });
  if (task && !name.empty()) return *task;
  throw UsageError("there is no task {:?}; the tasks are {}", name,
                   fmt::join(kTasks | std::views::transform(&TaskRow::name), ", "));
}

std::optional<Task> TaskOfArchitecture(std::string_view name) {
  return FindTask([&](const TaskRow& row) {
    return !row.architecture.empty() && name.ends_with(row.architecture);
  });
}

const TaskMethod& MethodNamed(std::string_view name) {
  if (const auto task = FindTask([&](const TaskRow& row) { return row.method->name == name; }))
    return MethodOf(*task);
  const auto* other = std::ranges::find(kOtherMethods, name, &TaskMethod::name);
  if (other == kOtherMethods.end()) throw UsageError("there is no method {:?}", name);
  return **other;
}

}  // namespace ingot
