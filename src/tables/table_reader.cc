#include "tables/table_reader.h"

#include <absl/strings/ascii.h>
#include <simdjson.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "tables/json_line.h"
#include "tables/plain_text.h"

namespace ingot {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kLookAhead = size_t{64} << 10;

// Whether a first line starts an array of objects, or a value that is laid out over many lines.
bool OpensDocument(std::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  return line == "{" || line == "[" ||
         (line.starts_with('[') && absl::StripAsciiWhitespace(line.substr(1)).starts_with('{'));
}

// Whether the first line break outside quotes is a '\r' alone. A table with such rows may still
// have a '\n' inside a field, and ending its header there would make names of the rows before.
bool FirstRowEndsInReturn(std::string_view table) {
  bool is_quoted = false;
  for (size_t at = 0; (at = table.find_first_of("\"\r\n", at)) != kNone; ++at) {
    if (table[at] == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted) {
      const size_t next = table.find_first_not_of('\r', at);
      return next != kNone && table[next] != '\n';
    }
  }
  return false;
}

}  // namespace

TableFormat ParseTableFormat(std::string_view name) {
  if (name == "lines") return TableFormat::kLines;
  if (name == "jsonl") return TableFormat::kJsonLines;
  if (name == "json") return TableFormat::kJson;
  if (name == "csv") return TableFormat::kCsv;
  if (name == "tsv") return TableFormat::kTsv;
  throw UsageError("the file format {:?} is not lines, jsonl, json, csv or tsv", name);
}

std::optional<TableFormat> FormatOfPath(const std::filesystem::path& path) {
  const std::map<std::string, TableFormat> formats = {
      {".txt", TableFormat::kLines},        {".jsonl", TableFormat::kJsonLines},
      {".ndjson", TableFormat::kJsonLines}, {".json", TableFormat::kJson},
      {".csv", TableFormat::kCsv},          {".tsv", TableFormat::kTsv},
      {".tab", TableFormat::kTsv}};
  const auto found = formats.find(absl::AsciiStrToLower(path.extension().string()));
  return found == formats.end() ? std::nullopt : std::optional(found->second);
}

TableReader::TableReader(const std::string& path, Options options)
    : input_(path), options_(std::move(options)), format_(options_.format) {
  if (format_) return;
  format_ = FormatOfPath(path);
  // Spreadsheets save tab-separated tables as .txt.
  if (format_ == TableFormat::kLines && options_.needs_columns) format_.reset();
}

TableReader::Status TableReader::Next(bool waits) {
  for (;;) {
    if (input_.ended() && input_.buffered().empty()) {
      if (document_.is_open()) throw DataError("{}: the JSON array is cut off", input_.name());
      return Status::kEnd;
    }
    const bool is_whole = !input_.buffered().empty() && Begin() && Parse();
    if ((is_whole ? record_.bytes : input_.buffered()).size() > kLongestRecord) {
      throw DataError("{}, line {}: the row is longer than {} MiB, or a quote is never closed",
                      input_.name(), line_, kLongestRecord >> 20);
    }
    if (!is_whole) {
      if (!input_.ended() && !input_.Fill(waits)) return Status::kNotYet;
      continue;
    }
    record_.line = line_;
    line_ += std::ranges::count(record_.bytes, newline_);
    record_.is_title = input_.consumed() < header_start_;
    input_.Consume(record_.bytes.size());
    CheckEncoding();
    record_.is_header = false;
    if (IsSkipped()) {
      if (!options_.gives_every_row) continue;
      record_.fields.clear();
      return Status::kRecord;
    }
    if (format_ == TableFormat::kJsonLines && record_.fault.empty()) ParseJsonLine(record_);
    if (format_ == TableFormat::kJson && record_.fault.empty()) ParseJsonValue(record_);
    if (format_ != TableFormat::kCsv && format_ != TableFormat::kTsv) return Status::kRecord;
    if (record_.is_title) {
      ++title_rows_;
      if (options_.gives_every_row) return Status::kRecord;
      continue;
    }
    if (!header_.empty()) {
      NameFields();
      return Status::kRecord;
    }
    if (!record_.fault.empty()) {
      throw DataError("{}, line {}: {}", input_.name(), record_.line, record_.fault);
    }
    header_ = NamesIn(record_);
    if (options_.gives_every_row) {
      record_.is_header = true;
      NameFields();
      return Status::kRecord;
    }
  }
}

bool TableReader::Begin() {
  if (newline_ != 0) return true;
  const std::string_view bytes = input_.buffered();
  const bool has_newline = bytes.find('\n') != kNone;
  const bool has_lone_return = !has_newline && bytes.find('\r') < bytes.size() - 1;
  // A JSON array may be one endless line.
  const bool is_long_json = format_ == TableFormat::kJson && bytes.size() >= kLookAhead;
  if (!has_newline && !has_lone_return && !is_long_json && !input_.ended()) return false;
  newline_ = has_lone_return ? '\r' : '\n';
  // No row of such a file could be read, so there is no going on past it.
  if (bytes.substr(0, bytes.find(newline_)).find('\0') != kNone) {
    throw DataError("{} is not UTF-8 text. Save it as UTF-8", input_.name());
  }
  has_byte_order_mark_ = bytes.starts_with(kByteOrderMark);
  if (has_byte_order_mark_) input_.Consume(kByteOrderMark.size());
  if (!format_) format_ = Recognise();
  if (is_json()) format_ = KindOfJson();
  const bool is_delimited = format_ == TableFormat::kCsv || format_ == TableFormat::kTsv;
  if (is_delimited && FirstRowEndsInReturn(input_.buffered())) newline_ = '\r';
  if (is_delimited) delimiters_ = Delimiters();
  return !input_.buffered().empty();
}

TableFormat TableReader::Recognise() {
  ParseLine({input_.buffered(), true, newline_});
  ParseJsonLine(record_);
  if (options_.needs_columns) {
    const bool is_json = record_.bytes.starts_with('{') || OpensDocument(record_.bytes);
    return is_json ? TableFormat::kJsonLines : TableFormat::kCsv;
  }
  return CountNamed(record_.fields, &Field::name, options_.columns) > 0 ? TableFormat::kJsonLines
                                                                        : TableFormat::kLines;
}

// Either kind is often saved under the other's name. Only JSON Lines can go on past a broken row.
TableFormat TableReader::KindOfJson() {
  record_.fault.clear();
  ParseLine({input_.buffered(), true, newline_});
  if (OpensDocument(record_.bytes)) return TableFormat::kJson;
  if (format_ == TableFormat::kJsonLines) return *format_;
  ParseJsonLine(record_);
  return record_.fault.empty() ? TableFormat::kJsonLines : TableFormat::kJson;
}

std::string_view TableReader::Delimiters() {
  constexpr std::string_view kAll = ",;\t|";
  if (options_.format == TableFormat::kTsv) return "\t";
  ParseLine({input_.buffered(), true, newline_});
  if (NamesDelimiter(record_)) {
    if (const size_t at = kAll.find(record_.bytes[4]); at != kNone) return kAll.substr(at, 1);
  }
  if (format_ == TableFormat::kCsv) return kAll;
  // Some exports that are named .tsv hold no tab.
  const bool has_tab = input_.buffered().substr(0, kLookAhead).find('\t') != kNone;
  return has_tab ? "\t" : "\t,;|";
}

bool TableReader::FindHeader() {
  const std::string_view start = input_.buffered().substr(0, kLookAhead);
  const bool is_last = input_.ended() && start.size() == input_.buffered().size();
  const auto offset = header_search().Find({start, is_last, newline_});
  if (offset || is_last || start.size() == kLookAhead)
    header_start_ = input_.consumed() + offset.value_or(0);
  return header_start_.has_value();
}

bool TableReader::Parse() {
  record_.fault.clear();
  if (format_ == TableFormat::kJson) return document_.Parse(window(), record_);
  if (format_ == TableFormat::kLines || format_ == TableFormat::kJsonLines) {
    return ParseLine(window());
  }
  if (!header_.empty()) return ParseDelimited(window(), dialect_, record_);
  if (!header_start_ && !FindHeader()) return false;
  const std::optional<Dialect> dialect = header_search().Parse(window(), record_);
  dialect_ = dialect.value_or(dialect_);
  return dialect.has_value();
}

bool TableReader::ParseLine(const Window& window) {
  const size_t end = window.bytes.find(window.newline);
  if (end == kNone && !window.is_last) return false;
  record_.bytes = window.bytes.substr(0, end == kNone ? end : end + 1);
  std::string_view text = window.bytes.substr(0, end);
  while (text.ends_with('\r')) text.remove_suffix(1);
  record_.fields.assign(1, {"text", std::string(text), {0, static_cast<uint32_t>(text.size())}});
  return true;
}

bool TableReader::IsSkipped() const {
  if (format_ == TableFormat::kLines) return false;
  if (format_ == TableFormat::kJsonLines) return IsBlank(record_.bytes);
  if (format_ == TableFormat::kJson) return document_.is_between_rows();
  return IsEmptyRow(record_) || (header_.empty() && NamesDelimiter(record_));
}

void TableReader::CheckEncoding() {
  if (!simdjson::validate_utf8(record_.bytes)) {
    record_.fault = "the text is not valid UTF-8. Save the file as UTF-8";
  }
}

void TableReader::NameFields() {
  std::vector<Field>& fields = record_.fields;
  if (!FitUnder(header_, fields) && record_.fault.empty()) {
    record_.fault = fmt::format(
        "the header has {1} fields and this row {0}. A field that holds {2:?} or a line break must "
        "be in quotes{3}",
        fields.size(), header_.size(), dialect_.delimiter,
        header_.size() == 1 ? ", unless the first row is a title and not the header" : "");
  }
  for (size_t i = 0; i < std::min(fields.size(), header_.size()); ++i) {
    fields[i].name = header_[i].name;
  }
}

}  // namespace ingot
