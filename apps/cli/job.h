#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ingot/model.h"
#include "options.h"
#include "row.h"

namespace ingot::cli {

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
  bool takes_images() const { return text_.name == "file"; }

  // Gives each row a result or an error.
  void Run(std::span<Row> rows) const;

 private:
  using Rows = std::span<Row* const>;
  class Builder;

  Input text_{"text"};
  std::optional<Input> partner_;
  std::optional<size_t> ranked_;
  size_t dimensions_ = 0;
  // Fills in the results, or throws an InputError for one row.
  std::function<void(Rows)> call_;
};

}  // namespace ingot::cli
