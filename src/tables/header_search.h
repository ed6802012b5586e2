#pragma once

// Tells the header of CSV or TSV, and its delimiter, from what people put above it.

#include <optional>
#include <string>
#include <vector>

#include "tables/delimited.h"

namespace ingot {

struct HeaderSearch {
  // Where the header starts in the first bytes of a file. Nothing if more of it could tell.
  std::optional<size_t> Find(const Window& start) const;
  // As ParseDelimited(), in the dialect that suits this row best, which it returns.
  std::optional<Dialect> Parse(const Window& window, Record& record) const;

  std::string_view delimiters;  // Of two that suit a row equally, the first.
  // The names that are wanted. Without any, only the widths of rows tell.
  const std::vector<std::string>& columns;
  bool refuses_doubt;  // As in Dialect.
};

bool IsEmptyRow(const Record& row);
// Whether it is a line such as "sep=;", which Excel reads and writes.
bool NamesDelimiter(const Record& row);

// Fields with only their names, which are the values of this row.
std::vector<Field> NamesIn(const Record& header);
// Drops the empty fields past the header's last. Returns whether each name then has a field, and
// each field a place.
bool FitUnder(const std::vector<Field>& header, std::vector<Field>& fields);

}  // namespace ingot
