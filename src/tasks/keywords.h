#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ingot/tasks.h"

namespace ingot {

// The keywords of each task, for the fronts that get them by name: `--param`, and C's JSON.
//
// `given.Take(key, field)` sets the field if the key was given. It takes a bool, a size_t, a
// string, a list of strings, or an optional one of these.

// For a field that is made from a string.
void TakeParsed(auto& given, const char* key, auto& field, const auto& parse) {
  std::optional<std::string> name;
  given.Take(key, name);
  if (name) field = parse(*name);
}

void TakeKeywords(auto& given, EmbedOptions& options) {
  given.Take("prompt_name", options.prompt_name);
  given.Take("dimensions", options.dimensions);
  given.Take("normalize", options.normalize);
}

void TakeKeywords(auto& given, RerankOptions& options) {
  given.Take("raw_scores", options.raw_scores);
  given.Take("top_k", options.top_k);
}

void TakeKeywords(auto& given, ClassifyOptions& options) {
  given.Take("labels", options.labels);
  given.Take("hypothesis_template", options.hypothesis_template);
  given.Take("multi_label", options.multi_label);
  given.Take("raw_scores", options.raw_scores);
  given.Take("top_k", options.top_k);
}

void TakeKeywords(auto& given, EntityOptions& options) {
  TakeParsed(given, "aggregation", options.aggregation, ParseAggregation);
  TakeParsed(given, "offsets", options.offsets, ParseOffsets);
  given.Take("stride", options.stride);
  given.Take("categories", options.categories);
  TakeParsed(given, "calibration", options.calibration, std::identity());
}

void TakeKeywords(auto& given, RedactOptions& options) {
  TakeKeywords(given, options.entities);
  TakeParsed(given, "placeholder", options.placeholder, ParsePlaceholder);
}

void TakeKeywords(auto& given, AnswerOptions& options) {
  TakeParsed(given, "offsets", options.offsets, ParseOffsets);
  given.Take("max_answer_length", options.max_answer_length);
  given.Take("allow_no_answer", options.allow_no_answer);
  given.Take("stride", options.stride);
}

void TakeKeywords(auto& given, FillMaskOptions& options) { given.Take("top_k", options.top_k); }

}  // namespace ingot
