#include "row_source.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/error.h"
#include "image_files.h"
#include "tasks/task.h"

namespace ingot::cli {
namespace {

const std::string& TextOf(const Field& field) {
  if (!field.is_text) throw DataError("{:?} is not a string", field.name);
  return field.value;
}

std::string NamesOf(const std::vector<Field>& fields) {
  constexpr size_t kMostShown = 12;
  std::vector<std::string> names;
  for (const Field& field : std::span(fields).first(std::min(fields.size(), kMostShown))) {
    names.push_back(fmt::format("{:?}", fmt::format("{:.40}", field.name)));
  }
  if (fields.size() > kMostShown) names.emplace_back("...");
  return fields.empty() ? "none" : fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

void RowSource::Check(const Options& options) {
  if (options.texts.empty() && options.files.empty() && options.inputs.empty() &&
      !options.shows_plan) {
    throw UsageError("there is nothing to run on. Give --text, or --file (- is standard input)");
  }
  if (options.files.empty() && (options.column || options.file_format)) {
    throw UsageError("--column and --file-format need a --file");
  }
  if (std::ranges::count(options.files, "-") > 1) throw UsageError("--file - is given twice");
  for (const std::string& path : options.files) {
    if (path != "-" && access(path.c_str(), R_OK) != 0) throw ReadError(path, errno);
  }
  std::set<std::string> taken = {"index", "truncated", "error"};
  for (const Task task : AllTasks()) taken.emplace(MethodOf(task).result);
  for (const std::string& name : options.kept) {
    if (!taken.insert(name).second)
      throw UsageError("--keep {}: results have that name already", name);
    if (!options.texts.empty() && name != "text") {
      throw UsageError("--keep {} needs rows from a --file, without --text", name);
    }
  }
}

RowSource::RowSource(const Options& options, const Job& job)
    : options_(options), job_(job), texts_(options.texts), text_columns_{job.text().name} {
  if (job.takes_images()) {
    texts_ = ImageFiles(options);
    next_file_ = options.files.size();
    return;
  }
  if (job.text().value) {
    if (!texts_.empty() || !options.files.empty()) {
      throw UsageError("--input {} leaves nothing for --text or --file to be", job.text().name);
    }
    texts_ = {*job.text().value};
  } else if (texts_.empty() && options.files.empty() && !options.shows_plan) {
    throw UsageError("there is no {}. Give it with --text or --file", job.text().name);
  }
  const bool reads_partner = job.partner() && !job.partner()->value;
  if (reads_partner && !texts_.empty()) {
    throw UsageError("this task also needs --input {}=TEXT", job.partner()->name);
  }
  if (job.text().name != "text") text_columns_.emplace_back("text");
  if (options.column) text_columns_ = {*options.column};

  if (options.file_format) reading_.format = ParseTableFormat(*options.file_format);
  reading_.columns = text_columns_;
  reading_.columns.insert(reading_.columns.end(), options.kept.begin(), options.kept.end());
  if (reads_partner) reading_.columns.push_back(job.partner()->name);
  reading_.needs_columns = options.column || reads_partner ||
                           std::ranges::any_of(options.kept, [](auto& n) { return n != "text"; });
  for (const std::string& path : options.files) {
    std::error_code error;
    const uint64_t size = std::filesystem::file_size(path == "-" ? "/dev/stdin" : path, error);
    total_bytes_ = total_bytes_ && !error ? std::optional(*total_bytes_ + size) : std::nullopt;
  }
}

std::optional<Row> RowSource::Next(bool waits) {
  if (count_ < texts_.size()) return FromText(count_++);
  for (;;) {
    if (!reader_) {
      if (next_file_ == options_.files.size()) return std::nullopt;
      reader_.emplace(options_.files[next_file_++], reading_);
      is_checked_ = false;
    }
    const TableReader::Status status = reader_->Next(waits);
    if (status == TableReader::Status::kNotYet) return std::nullopt;
    if (!std::exchange(is_checked_, true)) At(reader_->input().name(), [&] { CheckColumns(); });
    if (status == TableReader::Status::kRecord) {
      Row row = FromRecord(reader_->record());
      row.index = count_++;
      return row;
    }
    finished_bytes_ += reader_->input().consumed();
    title_rows_ += reader_->title_rows();
    reader_.reset();
  }
}

std::optional<double> RowSource::fraction() const {
  if (job_.takes_images() && !texts_.empty())
    return static_cast<double>(count_) / static_cast<double>(texts_.size());
  if (total_bytes_.value_or(0) == 0) return std::nullopt;
  const uint64_t read = finished_bytes_ + (reader_ ? reader_->input().consumed() : 0);
  return std::min(1.0, static_cast<double>(read) / static_cast<double>(*total_bytes_));
}

Row RowSource::FromText(size_t number) const {
  Row row{.index = number, .place = fmt::format("text {}", number + 1)};
  if (job_.takes_images()) row.place = texts_[number];
  Fill({{job_.takes_images() ? "file" : "text", texts_[number]}}, row);
  return row;
}

Row RowSource::FromRecord(const Record& record) const {
  Row row{.place = fmt::format("{}, line {}", reader_->input().name(), record.line)};
  try {
    if (!record.fault.empty()) throw DataError("{}", record.fault);
    Fill(record.fields, row);
  } catch (const Error& error) {
    row.error = error;
  }
  return row;
}

void RowSource::Fill(const std::vector<Field>& fields, Row& row) const {
  for (const std::string& name : options_.kept) {
    Field kept = Require(fields, {name});
    kept.name = name;
    row.kept.push_back(std::move(kept));
  }
  row.text = reader_ ? TextOf(Require(fields, text_columns_)) : fields[0].value;
  if (const auto& partner = job_.partner()) {
    row.partner = partner->value ? *partner->value : TextOf(Require(fields, {partner->name}));
  }
}

const Field& RowSource::Require(const std::vector<Field>& fields,
                                const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (const Field* field = FindField(fields, name)) return *field;
  }
  const bool is_partner = job_.partner() && names[0] == job_.partner()->name;
  throw DataError("there is no field {:?}; it has {}{}", names[0], NamesOf(fields),
                  names == text_columns_ ? ". --column names the one to read"
                  : is_partner ? fmt::format(". --input {}=TEXT gives one for all rows", names[0])
                               : "");
}

// A column that a whole file lacks is not one bad row.
void RowSource::CheckColumns() const {
  if (reader_->header().empty()) return;
  Row row;
  At("the first row, taken as the header", [&] { Fill(reader_->header(), row); });
}

}  // namespace ingot::cli
