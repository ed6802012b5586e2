#include "tasks/task.h"

#include <fmt/ranges.h>

#include <array>
#include <ranges>

#include "base/error.h"

namespace ingot {
namespace {

struct Row {
  std::string_view name;
  std::string_view alias;
  std::string_view method;
  Head head;
};

// In the order of Task.
constexpr auto kTasks = std::to_array<Row>({
    {"feature-extraction", "sentence-similarity", "embed", Head::kNone},
    {"text-ranking", "", "rerank", Head::kSequence},
    {"text-classification", "sentiment-analysis", "classify", Head::kSequence},
    {"zero-shot-classification", "", "classify", Head::kSequence},
    {"token-classification", "ner", "entities", Head::kToken},
    {"question-answering", "", "answer", Head::kSpan},
    {"fill-mask", "", "fill_mask", Head::kWords},
    {"image-feature-extraction", "", "embed", Head::kNone},
    {"image-classification", "", "classify", Head::kSequence},
});

}  // namespace

std::string_view Name(Task task) { return kTasks[static_cast<size_t>(task)].name; }
std::string_view MethodOf(Task task) { return kTasks[static_cast<size_t>(task)].method; }
Head HeadOf(Task task) { return kTasks[static_cast<size_t>(task)].head; }

Task ParseTask(std::string_view name) {
  for (size_t i = 0; i < kTasks.size() && !name.empty(); ++i) {
    if (name == kTasks[i].name || name == kTasks[i].alias) return static_cast<Task>(i);
  }
  throw UsageError("there is no task {:?}; the tasks are {}", name,
                   fmt::join(kTasks | std::views::transform(&Row::name), ", "));
}

}  // namespace ingot
