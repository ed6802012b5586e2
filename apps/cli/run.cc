#include <absl/strings/ascii.h>

#include <algorithm>
#include <cstdio>

#include "base/json_text.h"
#include "commands.h"
#include "output.h"
#include "progress.h"
#include "row_source.h"
#include "tables/tensor_files.h"

namespace ingot::cli {
namespace {

// Takes the rows of a source through a job to an output, a batch at a time.
class Run {
 public:
  Run(const Options& options, const Job& job, size_t threads, RowSource& source, Output& output)
      : options_(options), job_(job), most_rows_(512 * threads), source_(source), output_(output) {}

  void All(Console& console) {
    for (uint64_t i = 0; i < output_.rows(); ++i) source_.Next(true);
    uint64_t done = output_.rows();
    Progress progress(console, done, source_.fraction());
    for (std::vector<Row> rows; !(rows = ReadBatch()).empty();) {
      done += rows.size();
      if (job_.ranked()) {
        Rank(std::move(rows));
      } else {
        Compute(rows);
        Write(rows);
      }
      progress.Update(done, source_.fraction());
    }
    Write(best_);
    output_.Finish();
    Summarise(console, progress.seconds());
  }

 private:
  // Waits for one row, and then takes only those that are ready. If the input breaks off, the rows
  // before the break are still returned, and the next call fails.
  std::vector<Row> ReadBatch() {
    if (read_failure_) throw Error(*read_failure_);
    const bool takes_all = job_.ranked() == SIZE_MAX;
    std::vector<Row> rows;
    try {
      for (size_t bytes = 0; takes_all || (rows.size() < most_rows_ && bytes < most_bytes_);) {
        std::optional<Row> row = source_.Next(takes_all || rows.empty());
        if (!row) break;
        bytes += job_.takes_images() ? kBytesPerImage : row->text.size() + row->partner.size();
        for (const Field& field : row->kept) bytes += field.value.size();
        if (rows.emplace_back(*std::move(row)).error && !options_.records_errors) break;
      }
    } catch (const Error& error) {
      if (rows.empty()) throw;
      read_failure_ = error;
    }
    return rows;
  }

  // Batches grow until they take about a second: long enough that threads seldom wait for each
  // other, and short enough for progress to show and for little to be lost with the process.
  void Compute(std::span<Row> rows) {
    constexpr size_t kMostBytesPerRow = 4096;
    const Stopwatch stopwatch;
    job_.Run(rows);
    if (stopwatch.seconds() < 0.5) {
      most_bytes_ = std::min(2 * most_bytes_, most_rows_ * kMostBytesPerRow);
    } else if (stopwatch.seconds() > 2) {
      most_bytes_ = std::max(most_bytes_ / 2, kFirstBytes);
    }
  }

  // The best so far run again with each batch, since only the model can order scores that round
  // to the same number. Rows with errors follow the ranking.
  void Rank(std::vector<Row> rows) {
    std::ranges::move(rows, std::back_inserter(best_));
    Compute(best_);
    if (!options_.records_errors) std::ranges::for_each(best_, RequireResult);
    std::ranges::stable_sort(best_, {},
                             [](const Row& row) { return row.error ? SIZE_MAX : row.rank; });
    std::erase_if(best_, [&](const Row& row) { return !row.error && row.rank >= *job_.ranked(); });
  }

  static void RequireResult(const Row& row) {
    if (row.error) throw Located(row.place, *row.error);
  }

  void Write(std::span<const Row> rows) {
    const auto stop = std::ranges::find_if(
        rows, [&](const Row& row) { return row.error && !options_.records_errors; });
    output_.Write({rows.begin(), stop});
    if (stop != rows.end()) RequireResult(*stop);
    truncated_ += std::ranges::count_if(rows, &Row::truncated);
    blank_ += std::ranges::count_if(rows, [](const Row& row) {
      return !row.error && absl::StripAsciiWhitespace(row.text).empty();
    });
    failed_ += std::ranges::count_if(rows, [](const Row& row) { return row.error.has_value(); });
  }

  void Summarise(Console& console, double seconds) const {
    const auto rows = [](uint64_t n) { return fmt::format("{} row{}", n, n == 1 ? "" : "s"); };
    if (truncated_ > 0) {
      console.Note(
          fmt::format("note: {} had to be cut to the model's length limit", rows(truncated_)));
    }
    if (source_.title_rows() > 0) {
      console.Note(fmt::format("note: left out {} above the header", rows(source_.title_rows())));
    }
    if (blank_ > 0) console.Note(fmt::format("note: {} had a blank text", rows(blank_)));
    if (failed_ > 0) console.Note(fmt::format("note: {} gave an error", rows(failed_)));
    if (!options_.output.empty() || options_.verbose || seconds > 0.4) {
      console.Note(fmt::format("{} in {:.2f} s{}{}", rows(output_.rows()), seconds,
                               options_.output.empty() ? "" : ", written to ", options_.output));
    }
  }

  static constexpr size_t kFirstBytes = 16384;
  static constexpr size_t kBytesPerImage = 1024;  // Of text that is about as much work.

  const Options& options_;
  const Job& job_;
  size_t most_rows_;
  size_t most_bytes_ = kFirstBytes;
  RowSource& source_;
  Output& output_;
  std::optional<Error> read_failure_;
  std::vector<Row> best_;
  uint64_t truncated_ = 0;
  uint64_t blank_ = 0;
  uint64_t failed_ = 0;
};

}  // namespace

void RunCommand(const Options& options, Console& console) {
  if (!options.files.empty() && IsTensorFile(options.files[0]))
    return RunTensorsCommand(options, console);
  const Format format = ChooseFormat(options);
  RowSource::Check(options);
  const Stopwatch loading;
  const Model model(options.model, options.loading);
  const Job job(model, options, format);
  RowSource source(options, job);
  console.Describe(model.info());
  if (options.verbose) console.Note(fmt::format("loaded in {:.1f} ms", loading.seconds() * 1e3));
  if (options.shows_plan) std::fputs(model.PlanText().c_str(), stderr);

  Output output(options, format, model.info(), job, console);
  Run(options, job, model.info().threads, source, output).All(console);
  std::fputs(model.ProfileTable().c_str(), stderr);
  if (options.format == Format::kJson && format >= Format::kNpy) {
    console.Print(fmt::format("{{\"schema_version\":1,\"model\":{},\"output\":{},\"rows\":{}}}\n",
                              model.info().ToJson(), Quoted(options.output), output.rows()));
  }
}

}  // namespace ingot::cli
