#pragma once

// The texts inside a record, and how to change parts of one and leave all else as it is spelled.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tables/record.h"

namespace ingot {

enum class Spelling { kBare, kQuoted, kJsonString, kJsonNumber };

struct Cell {
  std::string text;
  ByteRange range;  // In the record.
  Spelling spelling;
};

// The one cell of a field of CSV, TSV or plain lines.
Cell DelimitedCell(const Record& record, const Field& field);
// The strings, keys and numbers in a part of a valid line of JSON that starts outside any string.
std::vector<Cell> JsonCells(const Record& record, ByteRange part);

struct Replacement {
  ByteRange range;  // Whole characters of the cell's text.
  // It must need no quotes or escapes.
  std::string text;
};

// `spelled` with the replacements, which are in order. A JSON number that changes becomes a string.
std::string Respelled(std::string_view spelled, const Cell& cell,
                      std::span<const Replacement> replacements);

}  // namespace ingot
