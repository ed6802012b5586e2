#include <fmt/ranges.h>

#include "base/error.h"
#include "commands.h"
#include "progress.h"
#include "redact_input.h"

namespace ingot::cli {
namespace {

// Nothing unless every source is a regular file.
std::optional<uint64_t> TotalSize(const std::vector<Source>& sources) {
  uint64_t total = 0;
  for (const Source& source : sources) {
    std::error_code error;
    total += std::filesystem::file_size(source.path, error);
    if (error || source.path == "-") return std::nullopt;
  }
  return total;
}

class Redaction {
 public:
  Redaction(const Model& model, const Options& options, const std::vector<Source>& sources,
            Console& console)
      : options_(options),
        sources_(sources),
        console_(console),
        queue_(model, options, sources[0], console),
        total_bytes_(TotalSize(sources)),
        progress_(console, 0, {}, "KiB") {}

  void Run() {
    try {
      for (const Source& source : sources_) Redact(source);
      queue_.Finish();
    } catch (const InputError& error) {
      throw queue_.Located(error);
    }
    Summarise();
    if (!faults_.empty()) {
      throw DataError("{} of {} files could not be redacted, and were left out:\n{}",
                      faults_.size(), sources_.size(), fmt::join(faults_, "\n"));
    }
  }

 private:
  // Returns whether `read` worked. A source with an output of its own fails alone.
  template <class Read>
  bool Reading(const Source& source, const Read& read) {
    try {
      read();
      return true;
    } catch (const Error& error) {
      if (source.mirror.empty()) {
        queue_.Flush();
        throw;
      }
      faults_.emplace_back(error.what());
      return false;
    }
  }

  void Redact(const Source& source) {
    std::unique_ptr<RedactInput> input;
    if (!Reading(source, [&] { input = RedactInput::Open(source, options_); })) return;
    using enum RedactInput::Status;
    bool has_begun = false;
    for (auto status = kRead; status != kEnd;) {
      if (!Reading(source, [&] { status = input->Read(status == kNotYet); })) {
        if (has_begun) queue_.End(false);
        return;
      }
      if (!std::exchange(has_begun, true)) queue_.Begin(source);
      input->Feed(queue_);
      if (status == kNotYet) queue_.Flush();
      ShowProgress(done_bytes_ + input->consumed());
    }
    queue_.End(true);
    done_bytes_ += input->consumed();
    unscanned_.merge(input->unscanned());
  }

  void ShowProgress(uint64_t bytes) {
    std::optional<double> fraction;
    if (total_bytes_ > 0)
      fraction = static_cast<double>(bytes) / static_cast<double>(*total_bytes_);
    progress_.Update(bytes >> 10, fraction);
  }

  void Summarise() {
    uint64_t total = 0;
    std::vector<std::string> counts;
    for (const auto& [category, count] : queue_.counts()) {
      total += count;
      counts.push_back(fmt::format("{} {}", category, count));
    }
    console_.Note(fmt::format("redacted {} span{}{}{}", total, total == 1 ? "" : "s",
                              total == 0 ? "" : ": ", fmt::join(counts, ", ")));
    if (!unscanned_.empty()) {
      console_.Note(fmt::format("columns not scanned: {:?}", fmt::join(unscanned_, ", ")));
    }
    if (options_.verbose) console_.Note(fmt::format("took {:.2f} s", progress_.seconds()));
  }

  const Options& options_;
  const std::vector<Source>& sources_;
  Console& console_;
  RedactQueue queue_;
  std::optional<uint64_t> total_bytes_;
  uint64_t done_bytes_ = 0;
  Progress progress_;
  std::set<std::string> unscanned_;
  std::vector<std::string> faults_;
};

}  // namespace

void RedactCommand(const Options& options, Console& console) {
  if (options.includes_text && options.format != Format::kJson) {
    throw UsageError("--include-text is only for --format json");
  }
  if (!options.columns.empty() &&
      (options.file_format == "text" || options.file_format == "lines")) {
    throw UsageError("--column is only for CSV, TSV and JSON");
  }
  const std::vector<Source> sources = ListSources(options);
  const Model model(options.model, options.loading);
  console.Describe(model.info());
  Redaction(model, options, sources, console).Run();
}

}  // namespace ingot::cli
