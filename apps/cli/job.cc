#include "job.h"

#include <algorithm>

#include "base/error.h"
#include "image_files.h"
#include "settings.h"
#include "tasks/task.h"

namespace ingot::cli {

Job::Job(const Model& model, const Options& options, Format format) {
  const std::string& task = model.info().task;
  const bool shows_text = format == Format::kText;
  Settings inputs("--input", options.inputs);
  Settings params("--param", options.params, shows_text ? Offsets::kBytes : Offsets::kCodePoints);
  const bool reranks = task == "text-classification" && inputs.Has("query");
  method_ = &MethodOf(reranks ? Task::kRerank : ParseTask(task));
  if (model.info().takes_images()) {
    piped_ = std::make_shared<PipedImage>();
    // They usually have a thousand labels.
    if (shows_text && method_->name == "classify") params.Assume("top_k", "5");
  } else {
    TakeInputs(inputs);
  }
  call_ = method_->prepare(model, params);
  option_files_ = params.files();
  inputs.RefuseOthers(task);
  params.RefuseOthers(task);
  if (shows_text && params.Has("offsets"))
    throw UsageError("text output shows no offsets. Add --format json or jsonl");
  if (method_->name == "embed") {
    dimensions_ = Taken<EmbedOptions>(params).dimensions.value_or(model.info().dimensions);
  } else if (format == Format::kNpy || format == Format::kNpz) {
    throw UsageError("a NumPy file holds embeddings, and this model's task is {}", task);
  }
  call_({});  // The model checks the values.
  if (method_->name == "rerank") TakeRanking(params, format);
}

void Job::TakeInputs(Settings& inputs) {
  const auto take = [&](std::string_view name) {
    Input input{std::string(name)};
    inputs.Take(input.name, input.value);
    return input;
  };
  text_ = take(method_->input);
  if (!method_->reads_pairs()) return;
  partner_ = std::exchange(text_, take(method_->second_input));
  // The rows may hold either text of a pair, but a ranking is of documents.
  if (text_.value && !partner_->value && method_->name != "rerank") std::swap(text_, *partner_);
}

void Job::TakeRanking(Settings& params, Format format) {
  ranked_ = Taken<RerankOptions>(params).top_k;
  if (ranked_ && !partner_->value) throw UsageError("top_k needs --input query=TEXT");
  if (!ranked_ && partner_->value && format == Format::kText) ranked_ = SIZE_MAX;
}

void Job::Call(std::span<Row* const> rows) const {
  std::vector<std::string_view> texts;
  std::vector<std::string_view> seconds;
  std::vector<Image> images;
  for (Row* row : rows) {
    row->rank = SIZE_MAX;
    if (partner_) seconds.emplace_back(row->partner);
    if (!takes_images()) {
      texts.emplace_back(row->text);
    } else if (row->text == "-") {
      images.emplace_back(piped_->bytes());
    } else {
      images.emplace_back(std::filesystem::path(row->text));
    }
  }
  if (partner_ && partner_->name == method_->input) std::swap(texts, seconds);
  for (size_t rank = 0; auto& [input, value, truncated] : call_({texts, seconds, images})) {
    rows[input]->result = std::move(value);
    rows[input]->truncated = truncated;
    rows[input]->rank = rank++;
  }
}

void Job::Run(std::span<Row> rows) const {
  // A ranking needs all its rows in one call. Otherwise a batch with a bad row is halved,
  // so that many bad rows do not mean as many calls with the whole batch.
  std::vector<std::span<Row>> parts = {rows};
  while (!parts.empty()) {
    const std::span<Row> part = parts.back();
    parts.pop_back();
    std::vector<Row*> valid;
    for (Row& row : part) {
      if (!row.error) valid.push_back(&row);
    }
    try {
      if (!valid.empty()) Call(valid);
    } catch (const InputError& error) {
      valid[error.index()]->error = Error(error.kind(), error.reason());
      const size_t split = ranked_ ? 0 : part.size() / 2;
      parts.insert(parts.end(), {part.first(split), part.subspan(split)});
    }
  }
}

}  // namespace ingot::cli
