#include "tables/header_search.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr size_t kMostTitleRows = 20;

Window From(Window window, size_t at) {
  window.bytes.remove_prefix(at);
  return window;
}

size_t CountFilled(const Record& row) {
  return std::ranges::count_if(row.fields, [](const Field& f) { return !IsBlank(f.value); });
}

// The first row with a wanted name, if it has more values than any above it. A row of data would
// not be narrower.
std::optional<size_t> ByNames(const HeaderSearch& search, const Window& start) {
  Record row;
  size_t widest = 0;
  for (size_t above = 0, at = 0; above <= kMostTitleRows; ++above, at += row.bytes.size()) {
    if (at == start.bytes.size() || !search.Parse(From(start, at), row)) return std::nullopt;
    if (CountNamed(row.fields, &Field::value, search.columns) > 0)
      return CountFilled(row) > widest ? at : 0;
    widest = std::max(widest, CountFilled(row));
  }
  return 0;
}

// How many rows are known to follow the header. Nothing if one of the first does not fit it.
std::optional<size_t> RowsUnder(const Record& header, Dialect dialect, Window rest) {
  const std::vector<Field> names = NamesIn(header);
  size_t count = 0;
  for (Record row;
       count < 2 * kMostTitleRows && !rest.bytes.empty() && ParseDelimited(rest, dialect, row);
       rest = From(rest, row.bytes.size())) {
    if (IsEmptyRow(row)) continue;
    if (!row.fault.empty() || !FitUnder(names, row.fields)) return std::nullopt;
    ++count;
  }
  return IsBlank(rest.bytes) ? count : count + 1;
}

// The first row of several fields that the rows below it fit, if it is wider than any above it.
// A slow pipe is not waited for, so its title may be taken for the header.
size_t ByWidths(const HeaderSearch& search, const Window& start) {
  Record row;
  size_t widest = 0;
  for (size_t above = 0, at = 0; above <= kMostTitleRows && at < start.bytes.size();
       ++above, at += row.bytes.size()) {
    const std::optional<Dialect> dialect = search.Parse(From(start, at), row);
    if (!dialect) break;
    if (IsEmptyRow(row) || NamesDelimiter(row)) continue;
    // A spreadsheet pads a title to the width of its table.
    const bool is_padded =
        row.fields.size() > 1 && CountFilled(row) == 1 && !IsBlank(row.fields[0].value);
    const size_t width = is_padded ? 1 : row.fields.size();
    if (width > std::max<size_t>(widest, 1)) {
      const auto rows = RowsUnder(row, *dialect, From(start, at + row.bytes.size()));
      if (rows && (widest == 0 || *rows > 0)) return at;
    }
    widest = std::max(widest, width);
  }
  return 0;
}

}  // namespace

std::optional<size_t> HeaderSearch::Find(const Window& start) const {
  return columns.empty() ? ByWidths(*this, start) : ByNames(*this, start);
}

std::optional<Dialect> HeaderSearch::Parse(const Window& window, Record& record) const {
  // Spreadsheets in many languages write semicolons. The right delimiter finds the most columns.
  const std::string_view delimiters = is_tsv ? "\t" : ",;\t|";
  std::pair<size_t, size_t> best;
  Dialect dialect{};
  for (const char delimiter : delimiters) {
    if (!ParseDelimited(window, {delimiter}, record)) return std::nullopt;
    const std::pair score(CountNamed(record.fields, &Field::value, columns),
                          record.fault.empty() ? record.fields.size() : 1);
    if (score <= best) continue;
    best = score;
    const auto is_spaced = [](const Field& field) { return field.value.starts_with(' '); };
    dialect = {delimiter, std::all_of(record.fields.begin() + 1, record.fields.end(), is_spaced),
               refuses_doubt};
  }
  return ParseDelimited(window, dialect, record) ? std::optional(dialect) : std::nullopt;
}

bool IsEmptyRow(const Record& row) {
  // A spreadsheet saves an empty row as its delimiters. An empty text alone is saved as "".
  const bool is_quoted = row.fields.size() == 1 && row.bytes.starts_with('"');
  return !is_quoted &&
         std::ranges::all_of(row.fields, [](const Field& field) { return IsBlank(field.value); });
}

bool NamesDelimiter(const Record& row) {
  const std::string_view line = row.bytes.substr(0, row.bytes.find_last_not_of("\r\n") + 1);
  return line.size() == 5 && line.starts_with("sep=");
}

std::vector<Field> NamesIn(const Record& header) {
  std::vector<Field> names;
  for (const Field& field : header.fields) names.push_back({.name = field.value});
  return names;
}

bool FitUnder(const std::vector<Field>& header, std::vector<Field>& fields) {
  size_t named = header.size();
  while (header[named - 1].name.empty() && named > 1) --named;
  while (fields.size() > header.size() && fields.back().value.empty()) fields.pop_back();
  return fields.size() >= named && fields.size() <= header.size();
}

}  // namespace ingot
