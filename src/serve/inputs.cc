#include "serve/inputs.h"

#include <absl/strings/ascii.h>

#include "tasks/method.h"

namespace ingot::serve {
namespace {

Item TextItem(Element value, std::string_view name, size_t index) {
  const auto text = As<std::string_view>(value, name);
  if (text.empty()) throw Refusal(400, fmt::format("input {} is empty", index));
  return {.text = text};
}

bool IsIdList(Element value) { return value.is_array() && value.at(0).is_number(); }

}  // namespace

std::vector<Element> OneOrMany(Element value, std::string_view name, size_t most) {
  if (!value.is_array()) return {value};
  const size_t count = value.get_array().size();
  if (count == 0) throw Refusal(400, fmt::format("\"{}\" is empty", name));
  if (count > most) throw UsageError("\"{}\" has {} items, but the limit is {}", name, count, most);
  return As<std::vector<Element>>(value, name);
}

std::vector<Item> TextItems(Element value, std::string_view name, size_t most) {
  std::vector<Item> items;
  for (const Element each : OneOrMany(value, name, most)) {
    items.push_back(TextItem(each, name, items.size()));
  }
  return items;
}

std::vector<Item> TextOrIdItems(Element value, std::string_view name) {
  std::vector<Item> items;
  for (const Element each : IsIdList(value) ? std::vector{value} : OneOrMany(value, name)) {
    items.push_back(IsIdList(each) ? Item{.ids = As<std::vector<int64_t>>(each, name)}
                                   : TextItem(each, name, items.size()));
  }
  return items;
}

Fields SettingsOf(const Call& call) { return call.body.Object("parameters").Or(call.body); }

std::optional<Side> SideOf(const Fields& fields) {
  const auto given = fields.Text("truncation_direction");
  if (!given) return std::nullopt;
  const std::string side = absl::AsciiStrToLower(*given);
  if (side != "left" && side != "right") {
    throw UsageError("\"truncation_direction\" must be left or right");
  }
  return side == "left" ? Side::kLeft : Side::kRight;
}

Offsets OffsetsOf(const Fields& fields) {
  return ParseOffsets(fields.Text("offsets").value_or("code_points"));
}

std::vector<ScoredLabel> Activated(std::vector<ScoredLabel> labels, Scoring scoring) {
  for (size_t first = 0; first < labels.size();) {
    std::vector<float> logits;
    for (size_t i = first; i < labels.size() && labels[i].head == labels[first].head; ++i) {
      logits.push_back(labels[i].score);
    }
    for (const float score : Scores(scoring, logits)) labels[first++].score = score;
  }
  return labels;
}

std::string LabelsJson(std::span<const ScoredLabel> labels) {
  return Plain(PlainLabels(labels)).ToJson();
}

}  // namespace ingot::serve
