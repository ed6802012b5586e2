#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "options.h"
#include "row.h"
#include "tasks/method.h"

namespace ingot::cli {

class PipedImage;
class Settings;

// A model's task with its --input and --param values: what to read of a row, and what to do with
// it.
class Job {
 public:
  // One of the texts that the task reads.
  struct Input {
    std::string name;
    std::optional<std::string> value;  // From --input, for every row.
  };

  Job(const Model& model, const Options& options, Format format);

  const TaskMethod& method() const { return *method_; }
  // What --text and a file's main column stand for.
  const Input& text() const { return text_; }
  const std::optional<Input>& partner() const { return partner_; }
  // Whether a row's text is the question, and its partner the context.
  bool text_is_question() const { return text_.name == "question"; }
  // If the results are a ranking of all rows, how many of the best it shows.
  std::optional<size_t> ranked() const { return ranked_; }
  // Of an embedding; 0 for the other tasks.
  size_t dimensions() const { return dimensions_; }
  // If so, a row's text is the path of one.
  bool takes_images() const { return piped_ != nullptr; }
  // Those that --param names, whose contents affect the results.
  const std::vector<std::filesystem::path>& option_files() const { return option_files_; }

  // Gives each row a result or an error.
  void Run(std::span<Row> rows) const;

 private:
  void TakeInputs(Settings& inputs);
  void TakeRanking(Settings& params, Format format);
  // Fills in the results, or throws an InputError for one row.
  void Call(std::span<Row* const> rows) const;

  const TaskMethod* method_;
  TaskCall call_;
  Input text_{"file"};
  std::optional<Input> partner_;
  std::optional<size_t> ranked_;
  size_t dimensions_ = 0;
  std::vector<std::filesystem::path> option_files_;
  std::shared_ptr<PipedImage> piped_;
};

}  // namespace ingot::cli
