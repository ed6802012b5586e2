#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job.h"
#include "options.h"
#include "row.h"
#include "tables/table_reader.h"

namespace ingot::cli {

// The rows of a run: each --text, and then those of each --file. An image is one row.
class RowSource {
 public:
  // Fails now on what can be known to fail later, before any model is loaded.
  static void Check(const Options& options);
  RowSource(const Options& options, const Job& job);

  // Nothing at the end, nor, unless it `waits`, while a pipe has no whole row. A row that cannot be
  // used comes with its error.
  std::optional<Row> Next(bool waits);
  // How much of the input was read, from 0 to 1, if its size is known.
  std::optional<double> fraction() const;
  // Of the files that are finished: the rows that stood above their headers.
  uint64_t title_rows() const { return title_rows_; }

 private:
  Row FromText(size_t number) const;
  Row FromRecord(const Record& record) const;
  void Fill(const std::vector<Field>& fields, Row& row) const;
  const Field& Require(const std::vector<Field>& fields,
                       const std::vector<std::string>& names) const;
  void CheckColumns() const;

  const Options& options_;
  const Job& job_;
  std::vector<std::string> texts_;
  std::vector<std::string> text_columns_;  // The first that a file has is the one read.
  TableReader::Options reading_;
  std::optional<TableReader> reader_;
  bool is_checked_ = false;
  size_t next_file_ = 0;
  uint64_t count_ = 0;
  uint64_t title_rows_ = 0;
  std::optional<uint64_t> total_bytes_ = 0;
  uint64_t finished_bytes_ = 0;
};

}  // namespace ingot::cli
