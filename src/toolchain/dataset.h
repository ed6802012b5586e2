#pragma once

// Rows of a JSON Lines, CSV or TSV file, for evaluation and calibration.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "tables/record.h"

namespace ingot::toolchain {

using Strings = std::vector<std::string>;

class Dataset {
 public:
  // `settings` is as the config's `eval.dataset`. A role is the usual name of a column. Rows that
  // lack any of the roles are skipped, and blank ones too.
  Dataset(const Json& settings, const Strings& roles);

  size_t size() const { return rows_.size(); }
  size_t skipped() const { return skipped_; }
  const Strings& Column(const std::string& role) const { return columns_.at(role); }
  // Relative paths start at the data set's file.
  std::vector<std::filesystem::path> Files(const std::string& role) const;
  // The model's name for one of the data set's labels.
  std::string Mapped(const std::string& label) const;
  // Says where a row's mistake is.
  Error Mistake(size_t row, std::string_view what) const;
  // The path, the seed, and the counts of rows scored and skipped.
  Json Summary() const;

  // Whether the file's first row has this column.
  static bool HasColumn(const Json& settings, const std::string& role);

 private:
  Json settings_;
  std::filesystem::path path_;
  std::vector<uint64_t> rows_;  // The line of each.
  std::map<std::string, Strings> columns_;
  size_t skipped_ = 0;
};

// The indices of `most` of `count` rows, in order; of all if `most` is 0.
std::vector<size_t> ChooseRows(size_t count, size_t most, bool shuffles, uint64_t seed);

}  // namespace ingot::toolchain
