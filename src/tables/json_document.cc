#include "tables/json_document.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Only quotes and brackets are followed. Whoever reads the value checks the rest.
size_t ValueEnd(std::string_view json) {
  if (json.find_first_of("\"[{") != 0) return json.find_first_of(" \t\r\n,]", 1);
  size_t depth = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      at += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
    if (depth == 0 && !is_quoted) return at + 1;
  }
  return kNone;
}

}  // namespace

bool JsonDocument::TakesMark(char mark) {
  if (place_ == Place::kStart && mark == '[') {
    place_ = Place::kInArray;
    return true;
  }
  if (place_ != Place::kInArray) return false;
  if (mark == ']') place_ = Place::kAfterArray;
  return mark == ']' || mark == ',';
}

bool JsonDocument::Parse(const Window& window, Record& record) {
  const std::string_view json = window.bytes;
  size_t end = std::min(json.find_first_not_of(" \t\r\n"), json.size());
  if (end == 0 && TakesMark(json[0])) end = 1;
  is_between_rows_ = end > 0;
  if (!is_between_rows_) {
    end = ValueEnd(json);
    if (end == kNone && !window.is_last) return false;
    if (place_ == Place::kStart) place_ = Place::kAfterValue;
    if (place_ == Place::kAfterArray) record.fault = "more follows the end of the JSON array";
  }
  record.bytes = json.substr(0, end);
  record.fields.clear();
  return true;
}

}  // namespace ingot
