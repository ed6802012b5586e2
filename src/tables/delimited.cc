#include "tables/delimited.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

constexpr size_t kNone = std::string_view::npos;

enum class Quoting { kGood, kBad, kDoubtful, kUnfinished };

class Parser {
 public:
  Parser(const Window& window, Dialect dialect)
      : window_(window), bytes_(window.bytes), dialect_(dialect) {}

  bool Parse(Record& record) {
    record.fields.clear();
    record.fault.clear();
    for (size_t start = 0;;) {
      Field& field = record.AddField();
      size_t end = 0;
      const size_t first = is_tsv() ? start : bytes_.find_first_not_of(' ', start);
      const bool has_quote = first < bytes_.size() && bytes_[first] == '"';
      const Quoting quoting = has_quote ? Unquote(first, field.value, end) : Quoting::kBad;
      if (quoting == Quoting::kUnfinished) return false;
      if (quoting == Quoting::kDoubtful) {
        record.fault = "quotes enclose both tabs and line breaks, which may be one field or rows";
      }
      if (quoting == Quoting::kBad) {
        // Many programs write TSV with no quoting, so there a stray quote is only text.
        if (has_quote && !is_tsv()) {
          record.fault = "a quoted field does not end properly. A quote inside one must be doubled";
        }
        end = FieldEnd(start);
        field.value = bytes_.substr(start, end - start);
      }
      if (end == bytes_.size() && !window_.is_last) return false;
      if (end == bytes_.size() || bytes_[end] != dialect_.delimiter) {
        record.bytes = bytes_.substr(0, end + 1);
        if (end > start && bytes_[end - 1] == '\r') {
          --end;
          if (quoting == Quoting::kBad) field.value.pop_back();
        }
        field.spelling = {static_cast<uint32_t>(start), static_cast<uint32_t>(end)};
        return true;
      }
      field.spelling = {static_cast<uint32_t>(start), static_cast<uint32_t>(end)};
      start = end + 1;
      if (dialect_.skips_space && bytes_.substr(start).starts_with(' ')) ++start;
    }
  }

 private:
  bool is_tsv() const { return dialect_.delimiter == '\t'; }

  size_t FieldEnd(size_t from) const {
    const std::array ends{dialect_.delimiter, window_.newline};
    return std::find_first_of(bytes_.begin() + from, bytes_.end(), ends.begin(), ends.end()) -
           bytes_.begin();
  }

  Quoting Unquote(size_t quote, std::string& value, size_t& end) const {
    size_t at = quote + 1;
    for (size_t next = 0; (next = bytes_.find('"', at)) != kNone; at = next + 2) {
      value += bytes_.substr(at, next - at);
      if (bytes_.substr(next).starts_with("\"\"")) {
        value += '"';
        continue;
      }
      end = FieldEnd(next);
      if (end == bytes_.size() && !window_.is_last) return Quoting::kUnfinished;
      const bool is_closed = bytes_.find_first_not_of(" \r", next + 1) >= end;
      if (!is_closed) return Quoting::kBad;
      if (!HoldsRows(value)) return Quoting::kGood;
      return dialect_.refuses_doubt ? Quoting::kDoubtful : Quoting::kBad;
    }
    const bool is_stray = !dialect_.refuses_doubt && HoldsRows(bytes_.substr(quote));
    return window_.is_last || is_stray ? Quoting::kBad : Quoting::kUnfinished;
  }

  // Text with both tabs and line breaks is rows of TSV between two stray quotes, not one field.
  bool HoldsRows(std::string_view text) const {
    return is_tsv() && text.find('\t') != kNone && text.find(window_.newline) != kNone;
  }

  const Window& window_;
  std::string_view bytes_;
  Dialect dialect_;
};

}  // namespace

bool ParseDelimited(const Window& window, Dialect dialect, Record& record) {
  return Parser(window, dialect).Parse(record);
}

}  // namespace ingot
