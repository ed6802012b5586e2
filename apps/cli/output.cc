#include "output.h"

#include <absl/strings/ascii.h>

#include <cerrno>
#include <map>

#include "destination.h"
#include "fingerprint.h"

namespace ingot::cli {
namespace fs = std::filesystem;
namespace {

void Remove(const fs::path& path) {
  std::error_code ignored;
  fs::remove(path, ignored);
}

Format FormatOfFile(const Options& options) {
  const std::map<std::string, Format> formats = {{".npy", Format::kNpy},
                                                 {".npz", Format::kNpz},
                                                 {".txt", Format::kText},
                                                 {".json", Format::kJson},
                                                 {".jsonl", Format::kJsonLines}};
  const std::string extension =
      absl::AsciiStrToLower(fs::path(options.output).extension().string());
  const Format usual = formats.contains(extension) ? formats.at(extension) : Format::kJsonLines;
  if (usual == Format::kNpy || usual == Format::kNpz) return usual;
  if (!options.format && (extension == ".csv" || extension == ".tsv" || extension == ".parquet")) {
    throw UsageError("-o writes .jsonl, .json, .txt, .npy or .npz, and not {}", extension);
  }
  return options.format.value_or(usual);
}

}  // namespace

Format ChooseFormat(const Options& options) {
  if (options.output.empty()) {
    if (options.resumes) throw UsageError("--resume needs -o with a file");
    return options.format.value_or(Format::kText);
  }
  const Format format = FormatOfFile(options);
  if (format == Format::kNpy && (!options.kept.empty() || options.records_errors)) {
    throw UsageError("a .npy file holds only vectors. For --keep or --on-error record, write .npz");
  }
  if (options.resumes && format == Format::kText) {
    throw UsageError("text output cannot be resumed. Write .jsonl, .json, .npy or .npz");
  }
  if (IsDevice(options.output) && (options.resumes || format >= Format::kNpy)) {
    throw UsageError("--resume and NumPy output need a regular file");
  }
  std::vector<std::string> inputs = options.files;
  inputs.push_back(options.model);
  for (const std::string& input : inputs) {
    for (const fs::path& written : {fs::path(options.output), PartialPath(options.output)}) {
      std::error_code error;
      if (!IsDevice(written) &&
          fs::equivalent(input == "-" ? "/dev/stdin" : input, written, error)) {
        throw UsageError("-o would replace the input {}", written.string());
      }
    }
  }
  return format;
}

Output::Output(const Options& options, Format format, const ModelInfo& model, const Job& job,
               Console& console)
    : options_(options),
      format_(format),
      console_(console),
      layout_(Layout::For(format, options, model, job,
                          {.has_color = options.output.empty() && console.has_color(),
                           .is_on_screen = options.output.empty() && console.is_terminal(),
                           .method = job.method().name,
                           .text_is_question = job.text_is_question(),
                           .is_ranking = job.ranked().has_value()})),
      threads_(SharedPool(options.loading.threads)),
      fingerprint_path_(PartialPath(options.output).string() + ".run") {
  if (options.resumes && job.ranked()) throw UsageError("a ranking cannot be resumed");
  if (options.output.empty()) return;
  if (!IsDevice(options.output)) {
    OpenFile(Fingerprint(options, format, model, job));
    return;
  }
  device_ = OpenDevice(options.output);
}

Output::~Output() {
  if (!file_ || file_->size() > 0) return;
  Remove(PartialPath(options_.output));
  Remove(fingerprint_path_);
}

void Output::OpenFile(const std::optional<Json>& fingerprint) {
  if (options_.resumes && !fingerprint) throw UsageError("--resume needs input from regular files");
  file_.emplace(options_.output, PartialPath(options_.output));
  if (file_->size() > 0) {
    if (options_.resumes) return Resume(*fingerprint);
    console_.Note(fmt::format("note: starting {} again, since --resume was not given",
                              PartialPath(options_.output).string()));
    file_->Truncate(0);
  }
  Remove(fingerprint_path_);
  if (fingerprint) WriteFile(fingerprint_path_, AsBytes(fingerprint->dump()));
}

void Output::Resume(const Json& fingerprint) {
  const fs::path partial = PartialPath(options_.output);
  const Json earlier = At("cannot resume", [&] { return ReadJson(fingerprint_path_); });
  for (const auto& [part, hash] : fingerprint.items()) {
    if (Find<Json>(earlier, part) == hash) continue;
    throw UsageError("cannot resume: the {} changed since {} was begun. Run without --resume", part,
                     partial.string());
  }
  InputStream input(partial);
  has_head_ = layout_->Head().empty();
  for (; !input.ended(); input.Fill(true)) {
    while (const size_t size = has_head_ ? layout_->RowSize(input.buffered())
                                         : layout_->HeadSize(input.buffered())) {
      input.Consume(size);
      if (std::exchange(has_head_, true)) ++rows_;
    }
  }
  file_->Truncate(input.consumed());
  console_.Note(fmt::format("resuming after {} rows", rows_));
}

void Output::Append(std::string_view bytes) {
  if (!std::exchange(has_head_, true)) {
    Append(layout_->Head());
    console_.SetInsideResults(format_ == Format::kJson && options_.output.empty());
  }
  if (file_) {
    file_->Append(AsBytes(bytes));
  } else if (device_) {
    WriteAll(device_.get(), AsBytes(bytes), options_.output);
  } else {
    console_.Print(bytes);
  }
}

void Output::Write(std::span<const Row> rows) {
  constexpr size_t kRowsPerThread = 32;
  constexpr size_t kChunk = 65536;
  std::vector<std::string> encoded(rows.size());
  threads_->ParallelRanges(rows.size(), kRowsPerThread, [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) encoded[i] = layout_->Encode(rows[i], rows_ + i);
  });
  std::string chunk;
  for (const std::string& row : encoded) {
    chunk += row;
    if (chunk.size() < kChunk && &row != &encoded.back()) continue;
    Append(chunk);
    chunk.clear();
  }
  rows_ += rows.size();
}

void Output::Finish() {
  Append(layout_->Tail());
  console_.SetInsideResults(false);
  if (!file_) return;
  layout_->Commit(*file_, rows_);
  file_.reset();
  Remove(fingerprint_path_);
}

}  // namespace ingot::cli
