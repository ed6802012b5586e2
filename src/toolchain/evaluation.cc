#include "toolchain/evaluation.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tasks/engine.h"
#include "tasks/tags.h"
#include "toolchain/expected.h"
#include "toolchain/metrics.h"

namespace ingot::toolchain {
namespace {

// In the order of the scheme's metrics.
using Values = std::vector<double>;

std::vector<std::string_view> Views(const Strings& texts) { return {texts.begin(), texts.end()}; }

std::vector<Image> ImagesOf(const Dataset& data) {
  const auto files = data.Files("image");
  return {files.begin(), files.end()};
}

Rankings RankingsOf(const std::vector<Classification>& results) {
  Rankings rankings;
  for (const Classification& result : results) {
    Strings& labels = rankings.emplace_back();
    for (const ScoredLabel& scored : result.labels) labels.push_back(scored.label);
  }
  return rankings;
}

Values Similarity(const Model& model, const Dataset& data) {
  const std::vector<double> scores = ScoresOf(data);
  const Embeddings a = model.Embed(Views(data.Column("sentence1")));
  const Embeddings b = model.Embed(Views(data.Column("sentence2")));
  std::vector<double> cosines;
  for (size_t at = 0; at < a.values.size(); at += a.dimensions) {
    cosines.push_back(Cosine(std::span(a.values).subspan(at, a.dimensions),
                             std::span(b.values).subspan(at, a.dimensions)));
  }
  return {Spearman(cosines, scores)};
}

Values Relevance(const Model& model, const Dataset& data) {
  const std::vector<double> scores = ScoresOf(data);
  std::vector<double> results;
  for (size_t i = 0; i < data.size(); ++i) {
    const std::string_view document = data.Column("document")[i];
    results.push_back(
        model.Rerank(data.Column("query")[i], {&document, 1}, {.raw_scores = true})[0].score);
  }
  return {Spearman(results, scores)};
}

Values TextLabels(const Model& model, const Recipe& recipe, const Dataset& data) {
  const bool is_zero_shot = recipe.task == Task::kZeroShot;
  const Strings labels = LabelsOf(data, is_zero_shot ? Strings() : recipe.readings[0].labels);
  const std::set<std::string> distinct(labels.begin(), labels.end());
  ClassifyOptions options{.top_k = 1};
  if (is_zero_shot) options.labels.assign(distinct.begin(), distinct.end());
  const Rankings rankings = RankingsOf(model.Classify(Views(data.Column("text")), options));
  return {Accuracy(rankings, labels, 1), MacroF1(rankings, labels)};
}

Values ImageLabels(const Model& model, const Recipe& recipe, const Dataset& data) {
  const bool votes = recipe.task == Task::kEmbedImages;
  const Strings labels = LabelsOf(data, votes ? Strings() : recipe.readings[0].labels);
  const Rankings rankings = votes ? NeighbourVotes(model.Embed(ImagesOf(data)).values, labels)
                                  : RankingsOf(model.Classify(ImagesOf(data), {.top_k = 5}));
  return {Accuracy(rankings, labels, 1), Accuracy(rankings, labels, 5)};
}

Values Spans(const Model& model, const Recipe& recipe, const Dataset& data) {
  Strings categories;
  for (const std::string& label : recipe.readings[0].labels) {
    const Tag tag(label);
    if (!tag.is_outside() && std::ranges::count(categories, tag.category) == 0)
      categories.emplace_back(tag.category);
  }
  std::vector<std::set<std::tuple<std::string, size_t, size_t>>> expected(data.size());
  Matches matches;
  for (size_t i = 0; i < data.size(); ++i) {
    const Json spans = Json::parse(data.Column("spans")[i], nullptr, false);
    if (!spans.is_array()) throw data.Mistake(i, "the spans are not a list");
    for (const Json& span : spans) {
      if (!span.is_object() || !span.value("label", Json()).is_string() ||
          !span.value("start", Json()).is_number_unsigned() ||
          !span.value("end", Json()).is_number_unsigned()) {
        throw data.Mistake(i, "a span needs a label, a start and an end");
      }
      const std::string label = data.Mapped(span["label"]);
      if (std::ranges::count(categories, label) == 0)
        throw UnknownLabel(data, i, label, categories);
      expected[i].emplace(label, span["start"].get<size_t>(), span["end"].get<size_t>());
    }
    matches.expected += static_cast<double>(expected[i].size());
  }
  const auto found = model.Entities(Views(data.Column("text")));
  for (size_t i = 0; i < data.size(); ++i) {
    for (const Entity& entity : found[i]) {
      ++matches.predicted;
      if (expected[i].contains({entity.label, entity.start, entity.end})) ++matches.right;
    }
  }
  return {matches.F1(), matches.Precision(), matches.Recall()};
}

Values Answers(const Model& model, const Dataset& data) {
  std::vector<Question> questions;
  std::vector<Strings> expected;
  AnswerOptions options;
  for (size_t i = 0; i < data.size(); ++i) {
    questions.push_back({data.Column("question")[i], data.Column("context")[i]});
    if (expected.emplace_back(AnswersIn(data.Column("answer")[i]))[0].empty())
      options.allow_no_answer = true;
  }
  const std::vector<AnswerSpan> found = model.Answer(questions, options);
  Values means(2);
  for (size_t i = 0; i < data.size(); ++i) {
    Values best(2);
    for (const std::string& answer : expected[i]) {
      best = {std::max(best[0], AnswerF1(found[i].answer, answer)),
              AnswersMatch(found[i].answer, answer) ? 1 : best[1]};
    }
    for (size_t j = 0; j < 2; ++j) means[j] += best[j] / static_cast<double>(data.size());
  }
  return means;
}

Values PseudoPerplexity(const Engine& engine, const Dataset& data) {
  const Recipe& recipe = engine.recipe();
  std::vector<Encoding> texts;
  std::vector<std::pair<size_t, size_t>> places;  // A text, and a token of it.
  for (const std::string& text : data.Column("text")) {
    const Encoding& encoding =
        texts.emplace_back(engine.tokenizer().Encode(text, recipe.most_tokens));
    if (std::ranges::count(encoding.ids, recipe.mask_id) > 0)
      throw data.Mistake(texts.size() - 1, "the text holds the mask token");
    const size_t count = encoding.ids.size() - engine.tokenizer().SpecialCount(false);
    for (size_t i = 0; i < count; ++i)
      places.emplace_back(texts.size() - 1, encoding.first_start + i);
  }
  std::vector<double> losses(places.size());
  engine.Run(
      places.size(),
      [&](size_t i) {
        Encoding masked = texts[places[i].first];
        masked.ids[places[i].second] = recipe.mask_id;
        return masked;
      },
      [&](size_t i, const Encoding&, size_t, std::span<const float> logits) {
        const double top = std::ranges::max(logits);
        double sum = 0;
        for (const float logit : logits) sum += std::exp(logit - top);
        const auto id = static_cast<size_t>(texts[places[i].first].ids[places[i].second]);
        if (id >= logits.size()) throw DataError("the model has no logit for the token {}", id);
        losses[i] = std::log(sum) + top - logits[id];
      },
      [&](size_t i) { return places[i].first; });
  return {std::exp(std::accumulate(losses.begin(), losses.end(), 0.0) /
                   static_cast<double>(losses.size()))};
}

Values ValuesOf(const std::shared_ptr<const Model::State>& state, const Dataset& data) {
  const Model model(state);
  const Recipe& recipe = state->recipe();
  switch (recipe.task) {
    case Task::kEmbed:
      return Similarity(model, data);
    case Task::kRerank:
      return Relevance(model, data);
    case Task::kEntities:
      return Spans(model, recipe, data);
    case Task::kAnswer:
      return Answers(model, data);
    case Task::kFillMask:
      return PseudoPerplexity(*state, data);
    default:
      return (TakesImages(recipe.task) ? ImageLabels : TextLabels)(model, recipe, data);
  }
}

Strings RolesOf(Task task, const Json& settings) {
  Strings roles;
  for (const auto& [role, meaning] : Scheme::Of(task).columns) roles.push_back(role);
  if (roles.empty()) throw UsageError("{} has no metrics", Name(task));
  for (const auto& [role, name] : settings["dataset"]["columns"].items()) {
    if (std::ranges::count(roles, role) == 0)
      throw UsageError("{} reads the columns {}, not {}", Name(task), fmt::join(roles, ", "), role);
  }
  return roles;
}

}  // namespace

Scheme Scheme::Of(Task task) {
  const std::pair<std::string, std::string> text{"text", "The text"};
  const std::pair<std::string, std::string> score{"score", "A number; higher is more alike"};
  const std::pair<std::string, std::string> label{"label", "The label's name or index"};
  switch (task) {
    case Task::kEmbed:
      return {{{"sentence1", "A text"}, {"sentence2", "Another text"}, score}, {"spearman"}};
    case Task::kRerank:
      return {{{"query", "The query"}, {"document", "A document"}, score}, {"spearman"}};
    case Task::kEntities:
      return {{text, {"spans", R"(A list of {"label", "start", "end"}, in code points)"}},
              {"f1", "precision", "recall"}};
    case Task::kAnswer:
      return {{{"question", "The question"},
               {"context", "The passage"},
               {"answer", "A text or a list of texts; empty if there is none"}},
              {"f1", "exact_match"}};
    case Task::kFillMask:
      return {{text}, {"pseudo_perplexity"}};
    case Task::kClassify:
    case Task::kZeroShot:
      return {{text, label}, {"accuracy", "macro_f1"}};
    case Task::kEmbedImages:
    case Task::kClassifyImages:
      return {{{"image", "A path, from the data set's folder"}, label},
              {"accuracy", "top5_accuracy"}};
  }
  return {};
}

Evaluation::Evaluation(Task task, const Json& settings)
    : task_(task), dataset_(settings["dataset"], RolesOf(task, settings)) {
  const Strings metrics = Scheme::Of(task).metrics;
  metric_ = Find<std::string>(settings, "metric").value_or(metrics[0]);
  if (std::ranges::count(metrics, metric_) == 0)
    throw UsageError("{} has the metrics {}, not {}", Name(task), fmt::join(metrics, ", "),
                     metric_);
}

Json Evaluation::Score(const std::shared_ptr<const Model::State>& model) const {
  try {
    const Values values = ValuesOf(model, dataset_);
    const Strings names = Scheme::Of(task_).metrics;
    if (std::isnan(values[0]))
      throw DataError("{} is undefined here: it needs rows whose scores differ", names[0]);
    Json scores = Json::object();
    for (size_t i = 0; i < names.size(); ++i) scores[names[i]] = values[i];
    return scores;
  } catch (const InputError& error) {
    throw dataset_.Mistake(error.index(), error.reason());
  }
}

}  // namespace ingot::toolchain
