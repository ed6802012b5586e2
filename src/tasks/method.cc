#include "tasks/method.h"

#include "tasks/engine.h"
#include "tasks/json_keywords.h"

namespace ingot {
namespace {

void RequireFitting(const Model& model, const TaskMethod& method, const TaskInputs& inputs) {
  if (!inputs.texts.empty() || method.reads_pairs())
    model.state().RequireInputs(/*are_images=*/false);
  if (!inputs.images.empty()) model.state().RequireInputs(/*are_images=*/true);
  if (!method.reads_pairs() && !inputs.seconds.empty())
    throw UsageError("{} takes no pairs", method.name);
  if (method.reads_pairs() && inputs.seconds.size() != inputs.texts.size()) {
    throw UsageError("{} takes pairs, so it needs as many of {:?} as of {:?}", method.name,
                     method.second_input, method.input);
  }
}

}  // namespace

TaskCall Prepare(const Model& model, const TaskMethod& method, std::string_view options,
                 Keywords::Customs customs) {
  JsonKeywords given(options, customs);
  TaskCall call = method.prepare(model, given);
  given.RefuseOthers();
  return [model, &method, call = std::move(call)](const TaskInputs& inputs) {
    RequireFitting(model, method, inputs);
    return call(inputs);
  };
}

std::vector<TaskResult> Model::Run(const TaskInputs& inputs, std::string_view options,
                                   std::string_view method) const {
  return Prepare(*this, method.empty() ? MethodOf(state_->recipe().task) : MethodNamed(method),
                 options, {.takes_paths = true})(inputs);
}

}  // namespace ingot
