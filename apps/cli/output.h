#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/json.h"
#include "base/threads.h"
#include "console.h"
#include "layout.h"

namespace ingot::cli {

// The format that the options ask for. Fails if they do not fit it, or if -o would replace an
// input.
Format ChooseFormat(const Options& options);

// Where results go: standard output, a device, or a file that is PATH.partial until it is whole.
class Output {
 public:
  Output(const Options& options, Format format, const ModelInfo& model, const Job& job,
         Console& console);
  ~Output();

  // With those of the run that this one resumes.
  uint64_t rows() const { return rows_; }
  void Write(std::span<const Row> rows);
  void Finish();

 private:
  void OpenFile(const std::optional<Json>& fingerprint);
  void Resume(const Json& fingerprint);
  void Append(std::string_view bytes);

  const Options& options_;
  Format format_;
  Console& console_;
  std::unique_ptr<Layout> layout_;
  std::shared_ptr<Threads> threads_;
  std::filesystem::path fingerprint_path_;
  std::optional<FileWriter> file_;
  Descriptor device_;
  bool has_head_ = false;
  uint64_t rows_ = 0;
};

}  // namespace ingot::cli
