#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokens.h"

namespace ingot {

struct Field {
  std::string name;
  // The text that it holds; of a JSON value other than a string, that JSON.
  std::string value;
  // How the record spells it, with any quotes. Replacing this range changes nothing else.
  ByteRange spelling;
  bool is_text = true;
};

bool IsBlank(std::string_view text);

// Case and outer spaces do not matter.
bool NamesMatch(std::string_view a, std::string_view b);
// The field with this name, or else the only one whose name differs just in case or outer spaces.
// Fails if there are several.
const Field* FindField(const std::vector<Field>& fields, std::string_view name);
// How many of `names` the fields have in their `member`.
size_t CountNamed(const std::vector<Field>& fields, std::string Field::* member,
                  const std::vector<std::string>& names);

// One row of a file.
struct Record {
  // A field takes far more memory than its delimiter. A spreadsheet has at most 16,384 columns.
  static constexpr size_t kMostFields = 100'000;

  // Past the limit it sets the fault, and gives the last field again.
  Field& AddField() {
    if (fields.size() < kMostFields) return fields.emplace_back();
    fault = "the row has more than 100,000 fields";
    return fields.back() = {};
  }

  // As in the file, with its line break.
  std::string_view bytes;
  uint64_t line = 0;  // Its first, counted from 1.
  std::vector<Field> fields;
  // What is wrong with the row, if anything is. The rows after it can still be read.
  std::string fault;
  bool is_header = false;
  // Whether it stands above the header. Its fields have no names.
  bool is_title = false;
};

// What has been read of a file, from the start of a record.
struct Window {
  std::string_view bytes;
  bool is_last;  // Whether the file ends with it.
  char newline;  // '\n', which may follow a '\r', or else '\r' alone.
};

}  // namespace ingot
