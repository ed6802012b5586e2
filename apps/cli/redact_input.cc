#include "redact_input.h"

#include <algorithm>

#include "base/error.h"
#include "tables/plain_text.h"
#include "tables/table_reader.h"
#include "text/aligned_text.h"
#include "text/code_points.h"

namespace ingot::cli {
namespace {

class DocumentInput : public RedactInput {
 public:
  explicit DocumentInput(const std::string& path) : input_(path) {}

  Status Read(bool) override {
    piece_ = {};
    if (input_.ended()) return Status::kEnd;
    do {
      input_.Fill(true);
    } while (!input_.ended() && input_.buffered().size() < kLongestSignature);
    piece_ = input_.ended() ? input_.buffered() : WithoutLastCharacter(input_.buffered());
    At(input_.name(), [&] {
      if (input_.consumed() == 0) RequireNoSignature(piece_);
      RequirePlainText(piece_);
    });
    return Status::kRead;
  }

  void Feed(RedactQueue& queue) override {
    const size_t mark =
        input_.consumed() == 0 && piece_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    queue.Copy(piece_.substr(0, mark));
    queue.AddToDocument(piece_.substr(mark));
    input_.Consume(piece_.size());
  }

  uint64_t consumed() const override { return input_.consumed(); }

 private:
  InputStream input_;
  std::string_view piece_;
};

class TableInput : public RedactInput {
 public:
  TableInput(const std::string& path, std::optional<TableFormat> format,
             const std::vector<std::string>& columns)
      : reader_(path, {.format = format,
                       .columns = columns,
                       .needs_columns = !columns.empty(),
                       .gives_every_row = true,
                       // A wrong guess could move text into a column that is not scanned.
                       .refuses_doubt = !columns.empty()}),
        columns_(columns),
        unseen_(columns) {}

  Status Read(bool waits) override {
    const TableReader::Status status = reader_.Next(waits);
    if (status == TableReader::Status::kNotYet) return Status::kNotYet;
    if (status == TableReader::Status::kEnd) {
      if (has_fields_) At(reader_.input().name(), [&] { RequireColumns(); });
      unseen_.clear();
      return Status::kEnd;
    }
    const Record& record = reader_.record();
    At(fmt::format("{}, line {}", reader_.input().name(), record.line), [&] { Take(record); });
    return Status::kRead;
  }

  void Feed(RedactQueue& queue) override {
    // A misspelt column would let every row through unscanned, so none goes until all are seen.
    if (!unseen_.empty() || consumed() == 0) return;
    if (!std::exchange(has_fed_, true) && reader_.has_byte_order_mark()) queue.Copy(kByteOrderMark);
    for (auto& piece : pieces_) {
      if (auto* cell = std::get_if<PlacedCell>(&piece)) {
        queue.AddCell(std::move(*cell));
      } else {
        queue.Copy(std::get<std::string>(piece));
      }
    }
    pieces_.clear();
  }

  uint64_t consumed() const override { return reader_.input().consumed(); }
  std::set<std::string> unscanned() const override { return unscanned_; }

 private:
  void RequireColumns() const {
    if (!unseen_.empty()) throw DataError("no column is named {:?}", unseen_[0]);
  }

  void Take(const Record& record) {
    if (record.line == 1) RequireNoSignature(record.bytes);
    RequirePlainText(record.bytes);
    if (!record.fault.empty()) {
      throw DataError(
          "{}{}", record.fault,
          columns_.empty() ? ". With --file-format text, the file is one document" : "");
    }
    has_fields_ = has_fields_ || !record.fields.empty();
    copied_ = 0;
    for (size_t field = 0; field < record.fields.size(); ++field) TakeField(record, field);
    pieces_.emplace_back(std::string(record.bytes.substr(copied_)));
    constexpr uint64_t kMostHeld = uint64_t{16} << 20;
    if (record.is_header || consumed() > kMostHeld) RequireColumns();
  }

  void TakeField(const Record& record, size_t index) {
    const Field& field = record.fields[index];
    const auto names_it = [&](const std::string& name) { return NamesMatch(field.name, name); };
    std::optional<std::string> column;
    // A title is in no column, so nobody chose to leave it out.
    if (!columns_.empty() && !record.is_title) {
      std::erase_if(unseen_, names_it);
      if (std::ranges::none_of(columns_, names_it)) return NoteUnscanned(field);
      if (record.is_header) return;
      column = field.name;
    }
    const auto add = [&](Cell cell, bool is_name) {
      RequirePlainText(cell.text);
      pieces_.emplace_back(std::string(Slice(record.bytes, {copied_, cell.range.start})));
      copied_ = cell.range.end;
      std::string spelled(Slice(record.bytes, cell.range));
      pieces_.emplace_back(
          PlacedCell{std::move(cell), std::move(spelled), record.line, index, is_name, column});
    };
    // Names are scanned too, since a table may have no header and a key may be an address.
    if (!reader_.is_json()) {
      return add(DelimitedCell(record, field), record.is_header);
    }
    if (!column) {
      const uint32_t start = index == 0 ? 0 : record.fields[index - 1].spelling.end;
      for (Cell& key : JsonCells(record, {start, field.spelling.start})) add(std::move(key), true);
    }
    for (Cell& cell : JsonCells(record, field.spelling)) add(std::move(cell), false);
  }

  void NoteUnscanned(const Field& field) {
    // JSON Lines can have new keys in every row.
    constexpr size_t kMostNamed = 1000;
    unscanned_.insert(unscanned_.size() < kMostNamed || unscanned_.contains(field.name) ? field.name
                                                                                        : "...");
  }

  TableReader reader_;
  const std::vector<std::string>& columns_;
  std::vector<std::string> unseen_;
  std::set<std::string> unscanned_;
  bool has_fields_ = false;
  bool has_fed_ = false;
  // Bytes to copy and cells to scan, which together are the rows not yet fed.
  std::vector<std::variant<std::string, PlacedCell>> pieces_;
  uint32_t copied_ = 0;  // Of the record being taken.
};

}  // namespace

std::unique_ptr<RedactInput> RedactInput::Open(const Source& source, const Options& options) {
  if (std::error_code ignored;
      source.is_from_folder && !std::filesystem::is_regular_file(source.path, ignored)) {
    throw DataError("{}: it is not a regular file, or a link to one", source.path);
  }
  std::optional<TableFormat> format;
  if (options.file_format.value_or("text") != "text")
    format = ParseTableFormat(*options.file_format);
  const bool is_named_table =
      !options.file_format &&
      FormatOfPath(source.path).value_or(TableFormat::kLines) != TableFormat::kLines;
  if (format || is_named_table || (!options.columns.empty() && !source.is_from_folder)) {
    return std::make_unique<TableInput>(source.path, format, options.columns);
  }
  return std::make_unique<DocumentInput>(source.path);
}

}  // namespace ingot::cli
