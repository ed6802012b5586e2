#include "tables/cells.h"

#include "base/json.h"
#include "text/aligned_text.h"
#include "text/characters.h"

namespace ingot {
namespace {

// The length of the spelling that `spelled` starts with, of a character of `size` bytes.
size_t SpelledSize(Spelling spelling, std::string_view spelled, size_t size) {
  if (spelling == Spelling::kQuoted && spelled[0] == '"') return 2;
  if (spelling != Spelling::kJsonString || spelled[0] != '\\') return size;
  // A character of four bytes is escaped as two surrogates.
  return spelled[1] != 'u' ? 2 : size == 4 ? 12 : 6;
}

}  // namespace

Cell DelimitedCell(const Record& record, const Field& field) {
  const bool is_bare = Slice(record.bytes, field.spelling) == field.value;
  return {field.value, field.spelling, is_bare ? Spelling::kBare : Spelling::kQuoted};
}

std::vector<Cell> JsonCells(const Record& record, ByteRange part) {
  const std::string_view json = record.bytes.substr(0, part.end);
  std::vector<Cell> cells;
  for (size_t start = part.start;
       (start = json.find_first_of("\"-0123456789", start)) < part.end;) {
    const bool is_string = json[start] == '"';
    size_t end = start + 1;
    if (is_string) {
      while (json[end] != '"') end += json[end] == '\\' ? 2 : 1;
      ++end;
    } else {
      end = std::min(json.find_first_not_of("+-.eE0123456789", start), json.size());
    }
    const ByteRange range{static_cast<uint32_t>(start), static_cast<uint32_t>(end)};
    const std::string_view spelled = Slice(json, range);
    cells.push_back({is_string ? Json::parse(spelled).get<std::string>() : std::string(spelled),
                     range, is_string ? Spelling::kJsonString : Spelling::kJsonNumber});
    start = end;
  }
  return cells;
}

std::string Respelled(std::string_view spelled, const Cell& cell,
                      std::span<const Replacement> replacements) {
  const bool has_quotes =
      cell.spelling == Spelling::kQuoted || cell.spelling == Spelling::kJsonString;
  size_t in_text = 0;
  size_t in_spelling = has_quotes ? spelled.find('"') + 1 : 0;
  const auto place_of = [&](size_t byte) {
    while (in_text < byte) {
      const size_t size = CharacterSize(cell.text[in_text]);
      in_spelling += SpelledSize(cell.spelling, spelled.substr(in_spelling), size);
      in_text += size;
    }
    return in_spelling;
  };
  std::string result;
  size_t copied = 0;
  for (const auto& [range, text] : replacements) {
    result.append(spelled, copied, place_of(range.start) - copied).append(text);
    copied = place_of(range.end);
  }
  result.append(spelled, copied);
  const bool needs_quotes = cell.spelling == Spelling::kJsonNumber && !replacements.empty();
  return needs_quotes ? '"' + result + '"' : result;
}

}  // namespace ingot
