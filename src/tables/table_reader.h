#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tables/delimited.h"
#include "tables/header_search.h"
#include "tables/input_stream.h"
#include "tables/json_document.h"
#include "tables/record.h"

namespace ingot {

enum class TableFormat { kLines, kJsonLines, kJson, kCsv, kTsv };

// From "lines", "jsonl", "json", "csv" or "tsv".
TableFormat ParseTableFormat(std::string_view name);

// What the extension says, if it says anything.
std::optional<TableFormat> FormatOfPath(const std::filesystem::path& path);

// Reads the rows of a UTF-8 file or pipe, one at a time. A line of plain text is a record with the
// one field "text". Blank lines count as rows only there.
class TableReader {
 public:
  static constexpr size_t kLongestRecord = size_t{64} << 20;

  struct Options {
    // Otherwise from the file's extension, or else from its first line and `columns`.
    std::optional<TableFormat> format;
    // The names that the caller will look for, which tell a header and its delimiter.
    std::vector<std::string> columns;
    // Whether plain lines, with their one field, would not do.
    bool needs_columns = false;
    // Also gives the header and titles, and without fields the rows that are skipped. The records
    // and any byte order mark are then the whole file.
    bool gives_every_row = false;
    bool refuses_doubt = false;  // As in Dialect.
  };

  enum class Status { kRecord, kNotYet, kEnd };

  TableReader(const std::string& path, Options options);

  // Only without `waits` can it give kNotYet. The record is valid until the next call.
  Status Next(bool waits);
  const Record& record() const { return record_; }

  const InputStream& input() const { return input_; }
  // Known once a record was read.
  bool is_json() const {
    return format_ == TableFormat::kJsonLines || format_ == TableFormat::kJson;
  }
  // Those that stood above the header, and were not blank.
  size_t title_rows() const { return title_rows_; }
  bool has_byte_order_mark() const { return has_byte_order_mark_; }
  // Of CSV and TSV: fields with only their names.
  const std::vector<Field>& header() const { return header_; }

 private:
  // Each returns false if it needs more input.
  bool Begin();
  bool Parse();
  bool ParseLine(const Window& window);
  bool FindHeader();

  Window window() const { return {input_.buffered(), input_.ended(), newline_}; }
  HeaderSearch header_search() const {
    return {delimiters_, options_.columns, options_.refuses_doubt};
  }
  TableFormat Recognise();
  TableFormat KindOfJson();
  std::string_view Delimiters();
  bool IsSkipped() const;
  void CheckEncoding();
  void NameFields();

  InputStream input_;
  Options options_;
  std::optional<TableFormat> format_;
  char newline_ = 0;  // Until the first line is seen.
  bool has_byte_order_mark_ = false;
  std::string_view delimiters_;  // Those that the header may have.
  Dialect dialect_{};
  JsonDocument document_;
  std::optional<uint64_t> header_start_;  // In the file.
  size_t title_rows_ = 0;
  std::vector<Field> header_;
  Record record_;
  uint64_t line_ = 1;
};

}  // namespace ingot
