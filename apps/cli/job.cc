#include "job.h"

#include <algorithm>

#include "base/error.h"
#include "image_files.h"
#include "settings.h"
#include "tasks/keywords.h"

namespace ingot::cli {

// Has a method for each task, which takes its settings and makes its call.
class Job::Builder {
 public:
  Builder(Job& job, const Model& model, const Options& options, Format format)
      : job_(job),
        model_(model),
        format_(format),
        inputs_("--input", options.inputs),
        params_("--param", options.params) {}

  void Build() {
    const std::string& task = model_.info().task;
    const bool embeds = task.ends_with("feature-extraction");
    if (model_.info().takes_images()) job_.text_.name = "file";
    if (embeds) {
      Embed();
    } else if (task == "text-ranking" || (task == "text-classification" && inputs_.Has("query"))) {
      Rerank();
    } else if (task == "token-classification") {
      Entities();
    } else if (task == "question-answering") {
      Answer();
    } else if (task == "fill-mask") {
      FillMask();
    } else {
      Classify();
    }
    if (task != "question-answering" && !job_.takes_images())
      job_.text_ = TakeInput(job_.text_.name);
    inputs_.RefuseOthers(task);
    params_.RefuseOthers(task);
    if ((format_ == Format::kNpy || format_ == Format::kNpz) && !embeds) {
      throw UsageError("a NumPy file holds embeddings, and this model's task is {}", task);
    }
    job_.call_({});  // The model checks the values.
  }

 private:
  static std::vector<std::string_view> TextsOf(Rows rows) {
    std::vector<std::string_view> texts;
    for (const Row* row : rows) texts.emplace_back(row->text);
    return texts;
  }

  // Gives call(texts) or call(images), whichever the model takes.
  template <class Call>
  auto OnTextsOrImages(const Call& call) const {
    return [call, takes_images = job_.takes_images(),
            piped = std::make_shared<PipedImage>()](Rows rows) {
      const std::vector<std::string_view> texts = TextsOf(rows);
      if (!takes_images) return call(texts);
      std::vector<Image> images;
      for (const std::string_view path : texts)
        images.push_back(path == "-" ? Image(piped->bytes()) : Image(std::filesystem::path(path)));
      return call(images);
    };
  }

  Input TakeInput(const std::string& name) {
    Input input{name};
    inputs_.Take(name, input.value);
    return input;
  }

  template <class TaskOptions>
  TaskOptions TakeOptions() {
    TaskOptions options;
    if constexpr (requires { options.offsets; }) {
      if (format_ == Format::kText) options.offsets = Offsets::kBytes;
      if (format_ == Format::kText && params_.Has("offsets"))
        throw UsageError("text output shows no offsets. Add --format json or jsonl");
    }
    TakeKeywords(params_, options);
    return options;
  }

  void Embed() {
    const auto options = TakeOptions<EmbedOptions>();
    const auto embed = OnTextsOrImages(
        [model = model_, options](const auto& inputs) { return model.Embed(inputs, options); });
    job_.dimensions_ = embed({}).dimensions;
    job_.call_ = [embed](Rows rows) {
      const Embeddings vectors = embed(rows);
      for (size_t i = 0; i < rows.size(); ++i) {
        const float* first = &vectors.values[i * vectors.dimensions];
        rows[i]->result = std::vector(first, first + vectors.dimensions);
        rows[i]->truncated = vectors.truncated[i];
      }
    };
  }

  void Rerank() {
    auto options = TakeOptions<RerankOptions>();
    // Each call ranks only some rows, and the run keeps the best of all.
    job_.ranked_ = std::exchange(options.top_k, std::nullopt);
    job_.text_.name = "document";
    job_.partner_ = TakeInput("query");
    if (job_.ranked_ == 0U) throw UsageError("top_k must be at least 1");
    if (job_.ranked_ && !job_.partner_->value) throw UsageError("top_k needs --input query=TEXT");
    if (!job_.ranked_ && job_.partner_->value && format_ == Format::kText) job_.ranked_ = SIZE_MAX;
    job_.call_ = [model = model_, options](Rows rows) {
      for (size_t first = 0, end = 0; first < rows.size(); first = end) {
        while (end < rows.size() && rows[end]->partner == rows[first]->partner) ++end;
        RerankForOneQuery(model, options, rows.subspan(first, end - first), first);
      }
    };
  }

  static void RerankForOneQuery(const Model& model, const RerankOptions& options, Rows rows,
                                size_t first) try {
    size_t rank = 0;
    for (const RankedDocument& document : model.Rerank(rows[0]->partner, TextsOf(rows), options)) {
      rows[document.index]->result = Relevance{document.score};
      rows[document.index]->truncated = document.truncated;
      rows[document.index]->rank = rank++;
    }
  } catch (const InputError& error) {
    throw InputError(error.kind(), first + error.index(), error.reason());
  }

  void Classify() {
    auto options = TakeOptions<ClassifyOptions>();
    constexpr size_t kShownOfImages = 5;  // They usually have a thousand labels.
    if (job_.takes_images() && format_ == Format::kText && !options.top_k)
      options.top_k = kShownOfImages;
    const auto classify = OnTextsOrImages(
        [model = model_, options](const auto& inputs) { return model.Classify(inputs, options); });
    job_.call_ = [classify](Rows rows) {
      std::vector<Classification> results = classify(rows);
      for (size_t i = 0; i < rows.size(); ++i) {
        rows[i]->result = std::move(results[i].labels);
        rows[i]->truncated = results[i].truncated;
      }
    };
  }

  void Entities() {
    const auto options = TakeOptions<EntityOptions>();
    job_.call_ = [model = model_, options](Rows rows) {
      auto results = model.Entities(TextsOf(rows), options);
      for (size_t i = 0; i < rows.size(); ++i) rows[i]->result = std::move(results[i]);
    };
  }

  void Answer() {
    const auto options = TakeOptions<AnswerOptions>();
    job_.partner_ = TakeInput("question");
    job_.text_ = TakeInput("context");
    if (job_.text_.value && !job_.partner_->value) std::swap(job_.text_, *job_.partner_);
    job_.call_ = [model = model_, options, asks = job_.text_is_question()](Rows rows) {
      std::vector<Question> questions;
      for (const Row* row : rows) {
        questions.push_back({asks ? row->text : row->partner, asks ? row->partner : row->text});
      }
      std::vector<AnswerSpan> results = model.Answer(questions, options);
      for (size_t i = 0; i < rows.size(); ++i) rows[i]->result = std::move(results[i]);
    };
  }

  void FillMask() {
    const auto options = TakeOptions<FillMaskOptions>();
    job_.call_ = [model = model_, options](Rows rows) {
      std::vector<FilledMasks> results = model.FillMask(TextsOf(rows), options);
      for (size_t i = 0; i < rows.size(); ++i) {
        rows[i]->result = std::move(results[i].masks);
        rows[i]->truncated = results[i].truncated;
      }
    };
  }

  Job& job_;
  const Model& model_;
  Format format_;
  Settings inputs_;
  Settings params_;
};

Job::Job(const Model& model, const Options& options, Format format) {
  Builder(*this, model, options, format).Build();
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
      if (!valid.empty()) call_(valid);
    } catch (const InputError& error) {
      valid[error.index()]->error = Error(error.kind(), error.reason());
      const size_t split = ranked_ ? 0 : part.size() / 2;
      parts.insert(parts.end(), {part.first(split), part.subspan(split)});
    }
  }
}

}  // namespace ingot::cli
