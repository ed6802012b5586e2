#include "toolchain/dataset.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <ranges>

#include "tables/table_reader.h"

namespace ingot::toolchain {
namespace {

std::string ColumnOf(const Json& settings, const std::string& role) {
  return Find<std::string>(settings.value("columns", Json()), role).value_or(role);
}

}  // namespace

// The standard leaves std::shuffle's order open, and a seed must mean the same rows everywhere.
std::vector<size_t> ChooseRows(size_t count, size_t most, bool shuffles, uint64_t seed) {
  std::vector<size_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  if (most == 0 || most >= count) return rows;
  std::mt19937_64 chance(seed);
  for (size_t i = 0; i < most && shuffles; ++i)
    std::swap(rows[i], rows[i + chance() % (count - i)]);
  rows.resize(most);
  std::ranges::sort(rows);
  return rows;
}

bool Dataset::HasColumn(const Json& settings, const std::string& role) {
  const std::string name = ColumnOf(settings, role);
  TableReader reader(settings["path"], {.columns = {name}});
  return reader.Next(true) == TableReader::Status::kRecord &&
         FindField(reader.record().fields, name) != nullptr;
}

Dataset::Dataset(const Json& settings, const Strings& roles)
    : settings_(settings), path_(settings["path"].get<std::string>()) {
  Strings names;
  for (const std::string& role : roles) names.push_back(ColumnOf(settings, role));
  TableReader reader(path_, {.columns = names, .needs_columns = names.size() > 1});
  std::vector<std::pair<uint64_t, Strings>> all;
  Strings first_names;
  while (reader.Next(true) == TableReader::Status::kRecord) {
    const Record& record = reader.record();
    if (!record.fault.empty())
      throw DataError("{}: line {}: {}", path_.string(), record.line, record.fault);
    if (first_names.empty()) {
      for (const Field& field : record.fields) first_names.push_back(field.name);
    }
    Strings values;
    for (const std::string& name : names) {
      const Field* field = FindField(record.fields, name);
      if (field == nullptr || (!field->is_text && field->value == "null")) break;
      if (IsBlank(field->value) && roles[values.size()] != "answer") break;
      values.push_back(field->value);
    }
    if (values.size() < names.size()) {
      ++skipped_;
    } else {
      all.emplace_back(record.line, std::move(values));
    }
  }
  skipped_ += reader.title_rows();
  if (first_names.empty()) throw DataError("{} has no rows", path_.string());
  if (all.empty()) {
    throw DataError("{}: no row has a value in each of the columns {}; the first has {}{}",
                    path_.string(), fmt::join(names, ", "), fmt::join(first_names, ", "),
                    settings.contains("columns") ? ". --column ROLE=NAME names another" : "");
  }
  for (const size_t row : ChooseRows(all.size(), settings["samples"],
                                     settings.value("shuffle", true), settings["seed"])) {
    rows_.push_back(all[row].first);
    for (size_t i = 0; i < roles.size(); ++i)
      columns_[roles[i]].push_back(std::move(all[row].second[i]));
  }
}

std::vector<std::filesystem::path> Dataset::Files(const std::string& role) const {
  std::vector<std::filesystem::path> files;
  for (const std::string& name : Column(role)) files.push_back(path_.parent_path() / name);
  return files;
}

std::string Dataset::Mapped(const std::string& label) const {
  return Find<std::string>(settings_["label_mapping"], label).value_or(label);
}

Error Dataset::Mistake(size_t row, std::string_view what) const {
  return DataError("{}: line {}: {}", path_.string(), rows_[row], what);
}

Json Dataset::Summary() const {
  return {{"path", path_},
          {"seed", settings_["seed"]},
          {"samples_scored", size()},
          {"samples_skipped", skipped_}};
}

}  // namespace ingot::toolchain
