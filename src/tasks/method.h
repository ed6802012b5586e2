#pragma once

// All that the command line, C, Python and the server need to know to do a task.

#include <functional>

#include "ingot/model.h"
#include "tasks/keywords.h"

namespace ingot {

// A bad input throws an InputError. A wrong option throws a usage error, even with no inputs.
using TaskCall = std::function<std::vector<TaskResult>(const TaskInputs&)>;

struct TaskMethod {
  std::string_view name;  // Python's.
  // What its texts are called, in columns and in requests. Only a method of pairs has a second.
  std::string_view input;
  std::string_view second_input;
  // The key of its result in a row of `ingot run`.
  std::string_view result;
  // Takes its options. The call keeps a copy of the model.
  TaskCall (*prepare)(const Model& model, Keywords& given);

  bool reads_pairs() const { return !second_input.empty(); }
};

// With the options of a JSON object, all of which the method must take.
TaskCall Prepare(const Model& model, const TaskMethod& method, std::string_view options,
                 Keywords::Customs customs);

// Calls `work(first, count)` for each run of inputs of one `kind`. An InputError from it counts
// from the run's start, and is thrown on with its index among all.
void ForEachRun(const auto& inputs, const auto& kind, const auto& work) {
  for (size_t first = 0, end = 0; first < inputs.size(); first = end) {
    while (end < inputs.size() && kind(inputs[end]) == kind(inputs[first])) ++end;
    try {
      work(first, end - first);
    } catch (const InputError& error) {
      throw InputError(error.kind(), first + error.index(), error.reason());
    }
  }
}

// Pair is a struct of two texts.
template <class Pair>
std::vector<Pair> PairsOf(const TaskInputs& inputs) {
  std::vector<Pair> pairs(inputs.texts.size());
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {inputs.texts[i], inputs.seconds[i]};
  return pairs;
}

// `plain` makes a Plain of one item.
PlainList ListOf(const auto& items, const auto& plain) {
  PlainList list;
  list.reserve(items.size());
  for (const auto& item : items) list.emplace_back(plain(item));
  return list;
}

// From what was found for each input.
template <class T>
std::vector<TaskResult> ResultsOf(std::vector<T> found, const auto& plain) {
  std::vector<TaskResult> results;
  results.reserve(found.size());
  for (T& each : found) {
    results.push_back({results.size(), plain(each)});
    if constexpr (requires { each.truncated; }) results.back().truncated = each.truncated;
    each = {};  // So that no more than one result is ever held twice.
  }
  return results;
}

// [{"label", "score"}], with "head" if the model has several.
PlainList PlainLabels(std::span<const ScoredLabel> labels);

}  // namespace ingot
