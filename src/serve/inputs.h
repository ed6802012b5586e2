#pragma once

// The ways in which several APIs spell their inputs and results.

#include "serve/call.h"
#include "tasks/scores.h"

namespace ingot::serve {

inline constexpr size_t kMostInputs = 2048;

// The elements of a list, or else the value itself. Refuses none, and more than `most`.
std::vector<Element> OneOrMany(Element value, std::string_view name, size_t most = kMostInputs);
// From a string or a list of them.
std::vector<Item> TextItems(Element value, std::string_view name, size_t most = kMostInputs);
// The same, where a list of ids may stand for a string.
std::vector<Item> TextOrIdItems(Element value, std::string_view name);

// "parameters", and then the body's own fields: Hugging Face's clients use both.
Fields SettingsOf(const Call& call);
// "truncation_direction".
std::optional<Side> SideOf(const Fields& fields);
// "offsets".
Offsets OffsetsOf(const Fields& fields);

// From logits, head by head.
std::vector<ScoredLabel> Activated(std::vector<ScoredLabel> labels, Scoring scoring);
// [{"label", "score"}].
std::string LabelsJson(std::span<const ScoredLabel> labels);

}  // namespace ingot::serve
