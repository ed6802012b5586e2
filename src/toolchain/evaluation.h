#pragma once

// A task's metrics on labelled data.

#include <memory>

#include "ingot/model.h"
#include "tasks/task.h"
#include "toolchain/dataset.h"

namespace ingot::toolchain {

struct Scheme {
  // Each column's role, and what it holds.
  std::vector<std::pair<std::string, std::string>> columns;
  // The first is the main one.
  Strings metrics;

  // Empty for a task without metrics.
  static Scheme Of(Task task);
};

class Evaluation {
 public:
  // `settings` is the config's `eval`.
  Evaluation(Task task, const Json& settings);

  const Dataset& dataset() const { return dataset_; }
  // The one that the settings name, or the task's main one.
  const std::string& metric() const { return metric_; }
  bool lower_is_better() const { return task_ == Task::kFillMask; }

  // Each metric, by name.
  Json Score(const std::shared_ptr<const Model::State>& model) const;

 private:
  Task task_;
  Dataset dataset_;
  std::string metric_;
};

}  // namespace ingot::toolchain
