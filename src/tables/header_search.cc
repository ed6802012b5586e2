#include "tables/header_search.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <tuple>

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

// A title starts at the left, and a spreadsheet pads it to the width of its table.
bool MayBeTitle(const Record& row) {
  return !IsBlank(row.fields[0].value) &&
         (row.fields.size() == 1 || IsBlank(row.fields.back().value));
}

bool SplitsOnlyNumbers(const Record& row) {
  return std::all_of(row.fields.begin() + 1, row.fields.end(), [&](const Field& field) {
    const size_t start = field.spelling.start;
    return start >= 2 && start < row.bytes.size() && absl::ascii_isdigit(row.bytes[start - 2]) &&
           absl::ascii_isdigit(row.bytes[start]);
  });
}

// Of the first rows under a header.
struct Fit {
  size_t fitting = 0;  // With one for any that were not looked at.
  size_t others = 0;
};

Fit RowsUnder(const Record& header, Dialect dialect, Window rest) {
  const std::vector<Field> names = NamesIn(header);
  Fit fit;
  for (Record row; fit.fitting + fit.others < 2 * kMostTitleRows && !rest.bytes.empty() &&
                   ParseDelimited(rest, dialect, row);
       rest = From(rest, row.bytes.size())) {
    if (!IsEmptyRow(row))
      ++(row.fault.empty() && FitUnder(names, row.fields) ? fit.fitting : fit.others);
  }
  if (!IsBlank(rest.bytes)) ++fit.fitting;
  return fit;
}

// The first row with a wanted name, if it has more values than any above it. A row of data would
// not be narrower. But a title may be a column's name too, so such a row gives way to a later one
// that is wider, and that the rows below it fit.
std::optional<size_t> ByNames(const HeaderSearch& search, const Window& start) {
  Record row;
  std::optional<size_t> found;
  size_t widest = 0;
  for (size_t above = 0, at = 0; above <= kMostTitleRows; ++above, at += row.bytes.size()) {
    const auto dialect =
        at < start.bytes.size() ? search.Parse(From(start, at), row) : std::nullopt;
    if (!dialect) return found;
    const bool is_wider = CountFilled(row) > widest;
    widest = std::max(widest, CountFilled(row));
    if (CountNamed(row.fields, &Field::value, search.columns) == 0) continue;
    if (!found) {
      if (!is_wider) return 0;
      found = at;
      if (!MayBeTitle(row)) break;
    } else if (is_wider) {
      const Fit fit = RowsUnder(row, *dialect, From(start, at + row.bytes.size()));
      if (fit.fitting > fit.others) return at;
    }
  }
  return found.value_or(0);
}

// The first row of several fields that the rows below it fit, if it is wider than any above it; or
// else the first that most of them fit, so that the others are reported.
// A slow pipe is not waited for, so its title may be taken for the header.
size_t ByWidths(const HeaderSearch& search, const Window& start) {
  Record row;
  std::optional<size_t> likely;
  size_t widest = 0;
  for (size_t above = 0, at = 0; above <= kMostTitleRows && at < start.bytes.size();
       ++above, at += row.bytes.size()) {
    const std::optional<Dialect> dialect = search.Parse(From(start, at), row);
    if (!dialect) break;
    if (IsEmptyRow(row) || NamesDelimiter(row)) continue;
    const bool is_padded = MayBeTitle(row) && CountFilled(row) == 1;
    // Under the one name of a TSV's header, "Smith, John" is a value.
    const bool is_prose = widest == 1 && search.delimiters[0] == '\t' &&
                          dialect->delimiter != '\t' && dialect->skips_space;
    const size_t width = is_padded || is_prose ? 1 : row.fields.size();
    if (width > std::max<size_t>(widest, 1)) {
      const Fit fit = RowsUnder(row, *dialect, From(start, at + row.bytes.size()));
      if (fit.others == 0 && (widest == 0 || fit.fitting > 0)) return at;
      if (!likely && fit.fitting > fit.others) likely = at;
    }
    widest = std::max(widest, width);
  }
  return likely.value_or(0);
}

}  // namespace

std::optional<size_t> HeaderSearch::Find(const Window& start) const {
  return columns.empty() ? ByWidths(*this, start) : ByNames(*this, start);
}

std::optional<Dialect> HeaderSearch::Parse(const Window& window, Record& record) const {
  // The right delimiter finds the most columns. But commas stand in prose, where a space follows
  // them, and in the numbers of the languages whose spreadsheets write semicolons.
  std::tuple<size_t, bool, size_t> best;
  Dialect dialect{};
  for (const char delimiter : delimiters) {
    if (!ParseDelimited(window, {delimiter}, record)) return std::nullopt;
    const size_t width = record.fault.empty() ? record.fields.size() : 1;
    const bool is_spaced = std::all_of(record.fields.begin() + 1, record.fields.end(),
                                       [](const Field& f) { return f.value.starts_with(' '); });
    const bool may_be_text = is_spaced || (delimiter == ',' && SplitsOnlyNumbers(record));
    const std::tuple score(CountNamed(record.fields, &Field::value, columns),
                           width > 1 && !may_be_text, width);
    if (score <= best) continue;
    best = score;
    dialect = {delimiter, is_spaced, refuses_doubt};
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
