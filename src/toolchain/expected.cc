#include "toolchain/expected.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "tables/table_reader.h"

namespace ingot::toolchain {

namespace {

// Before three digits, a comma might set off thousands.
bool HasDecimalComma(std::string_view number) {
  number = absl::StripAsciiWhitespace(number);
  const size_t comma = number.find(',');
  return comma != std::string::npos && number.size() - comma != 4;
}

// Also from "1.0", as a column with gaps is often saved.
std::optional<size_t> IndexIn(const std::string& label, size_t count) {
  double number = 0;
  const bool is_index = absl::SimpleAtod(label, &number) && number >= 0 &&
                        number < static_cast<double>(count) && number == std::floor(number);
  return is_index ? std::optional(static_cast<size_t>(number)) : std::nullopt;
}

// The name itself, or else the only one that differs just in case.
const std::string* NameIn(const std::string& label, const Strings& known) {
  if (const auto exact = std::ranges::find(known, label); exact != known.end()) return &*exact;
  const auto is_alike = [&](const std::string& name) { return NamesMatch(name, label); };
  if (std::ranges::count_if(known, is_alike) != 1) return nullptr;
  return &*std::ranges::find_if(known, is_alike);
}

}  // namespace

std::vector<double> ScoresOf(const Dataset& data) {
  const Strings& column = data.Column("score");
  const bool has_commas = std::ranges::any_of(column, HasDecimalComma);
  std::vector<double> scores(data.size());
  for (size_t i = 0; i < scores.size(); ++i) {
    std::string number = column[i];
    if (has_commas && number.find('.') != std::string::npos)
      throw data.Mistake(i, fmt::format("the score {:?} has a point, and others a comma", number));
    if (has_commas) std::ranges::replace(number, ',', '.');
    if (!absl::SimpleAtod(number, &scores[i]) || !std::isfinite(scores[i]))
      throw data.Mistake(i, fmt::format("the score {:?} is not a number", column[i]));
  }
  return scores;
}

Error UnknownLabel(const Dataset& data, size_t row, const std::string& label,
                   const Strings& known) {
  constexpr size_t kMostListed = 12;
  return data.Mistake(
      row,
      fmt::format(
          "the model cannot give the label {:?}; it has {}{}. --label-mapping FROM=TO renames one",
          label, fmt::join(known | std::views::take(kMostListed), ", "),
          known.size() > kMostListed ? " and more" : ""));
}

Strings LabelsOf(const Dataset& data, const Strings& known) {
  Strings labels;
  bool has_indices = false;
  std::optional<size_t> doubtful;  // A row whose number names one label and indexes another.
  for (const std::string& given : data.Column("label")) {
    std::string label = data.Mapped(std::string(absl::StripAsciiWhitespace(given)));
    const auto index = IndexIn(label, known.size());
    if (const std::string* name = NameIn(label, known)) {
      if (index && known[*index] != *name && !doubtful) doubtful = labels.size();
      label = *name;
    } else if (index) {
      has_indices = true;
      label = known[*index];
    } else if (!known.empty()) {
      throw UnknownLabel(data, labels.size(), label, known);
    }
    labels.push_back(std::move(label));
  }
  if (has_indices && doubtful) {
    throw data.Mistake(*doubtful, fmt::format("{:?} names a label, but other rows give an index. "
                                              "--label-mapping FROM=TO gives each its name",
                                              labels[*doubtful]));
  }
  return labels;
}

Strings AnswersIn(const std::string& field) {
  Json json = Json::parse(field, nullptr, false);
  if (json.is_object()) json = json.value("text", Json());
  if (!json.is_array() || !std::ranges::all_of(json, &Json::is_string)) return {field};
  return json.empty() ? Strings{""} : json.get<Strings>();
}

}  // namespace ingot::toolchain
