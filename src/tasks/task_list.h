#pragma once

// Every task: its method, which has a file of its own, and its row.

#include <array>

#include "tasks/method.h"
#include "tasks/task.h"

namespace ingot {

struct TaskRow {
  std::string_view name;  // The hub's.
  const TaskMethod* method;
  Head head;
  // How the class in config.json ends, if that alone tells a model of this task.
  std::string_view architecture = {};
  std::string_view alias = {};
  bool takes_images = false;
};

extern const TaskMethod kAnswerMethod;
extern const TaskMethod kClassifyMethod;
extern const TaskMethod kClassifyPairsMethod;
extern const TaskMethod kEmbedMethod;
extern const TaskMethod kEntitiesMethod;
extern const TaskMethod kFillMaskMethod;
extern const TaskMethod kRedactMethod;
extern const TaskMethod kRerankMethod;

// A Task is a place in this list, so a new row goes last.
inline constexpr auto kTasks = std::to_array<TaskRow>({
    {"feature-extraction", &kEmbedMethod, Head::kNone, "", "sentence-similarity"},
    {"text-ranking", &kRerankMethod, Head::kSequence},
    {"text-classification", &kClassifyMethod, Head::kSequence, "", "sentiment-analysis"},
    {"zero-shot-classification", &kClassifyMethod, Head::kSequence},
    {"token-classification", &kEntitiesMethod, Head::kToken, "ForTokenClassification", "ner"},
    {"question-answering", &kAnswerMethod, Head::kSpan, "ForQuestionAnswering"},
    {"fill-mask", &kFillMaskMethod, Head::kWords, "ForMaskedLM"},
    {"image-feature-extraction", &kEmbedMethod, Head::kNone, "", "", true},
    {"image-classification", &kClassifyMethod, Head::kSequence, "", "", true},
});

// Second uses of those tasks' models.
inline constexpr std::array kOtherMethods{&kClassifyPairsMethod, &kRedactMethod};

}  // namespace ingot
