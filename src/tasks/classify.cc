#include <absl/strings/str_replace.h>

#include <algorithm>

#include "tasks/image_runner.h"
#include "tasks/task_list.h"

namespace ingot {
namespace {

void AddLabels(const Recipe& recipe, const ClassifyOptions& options, size_t output,
               std::span<const float> logits, Classification& result) {
  const Reading& reading = recipe.readings[output];
  const std::vector<float> scores = Scores(reading.scoring, logits);
  for (const size_t label : Best(logits, options.top_k)) {
    if (reading.threshold && scores[label] < *reading.threshold) break;
    result.labels.push_back({reading.labels[label],
                             options.raw_scores ? logits[label] : scores[label],
                             recipe.readings.size() > 1 ? reading.output : ""});
  }
}

std::vector<Classification> Labelled(const Engine& engine, size_t count,
                                     const ClassifyOptions& options,
                                     absl::FunctionRef<Encoding(size_t)> encode) {
  std::vector<Classification> results(count);
  engine.Run(count, encode,
             [&](size_t i, const Encoding& encoding, size_t output, std::span<const float> logits) {
               AddLabels(engine.recipe(), options, output, logits, results[i]);
               results[i].truncated = encoding.truncated;
               results[i].tokens = encoding.ids.size();
             });
  return results;
}

bool HasZeroShotSettings(const ClassifyOptions& options) {
  return options.multi_label ||
         options.hypothesis_template != ClassifyOptions().hypothesis_template;
}

std::vector<Classification> WithOwnLabels(const Engine& engine, Texts texts,
                                          const ClassifyOptions& options) {
  const Recipe& recipe = engine.recipe();
  if (recipe.task == Task::kZeroShot) {
    throw UsageError(
        "zero-shot-classification needs labels to choose from. For the model's own, "
        "load it with the task text-classification");
  }
  if (HasZeroShotSettings(options)) {
    throw UsageError("multi_label and hypothesis_template are for use with labels");
  }
  return Labelled(engine, texts.size(), options, [&](size_t i) {
    return engine.tokenizer().Encode(texts[i], recipe.most_tokens, options.truncation_side);
  });
}

std::vector<std::string> Hypotheses(const Engine& engine, const ClassifyOptions& options) {
  if (options.hypothesis_template.find("{}") == std::string::npos) {
    throw UsageError("hypothesis_template needs \"{{}}\" where the label goes");
  }
  const Tokenizer& tokenizer = engine.tokenizer();
  std::vector<std::string> hypotheses;
  for (const std::string& label : options.labels) {
    At(fmt::format("label {}", hypotheses.size()), [&] {
      hypotheses.push_back(absl::StrReplaceAll(options.hypothesis_template, {{"{}", label}}));
      if (tokenizer.Split(hypotheses.back()).ids.size() + tokenizer.SpecialCount(true) >=
          engine.recipe().most_tokens) {
        throw UsageError("it leaves no room for the text");
      }
    });
  }
  return hypotheses;
}

// Asks of each label whether the text entails it.
std::vector<Classification> ZeroShot(const Engine& engine, Texts texts,
                                     const ClassifyOptions& options) {
  const Recipe& recipe = engine.recipe();
  const std::optional<size_t> entailment = EntailmentLabel(recipe.readings[0].labels);
  if (!entailment || recipe.readings.size() > 1) {
    throw UsageError("labels need a model that was trained on entailment; this has its own");
  }
  const size_t contradiction = *entailment == 0 ? recipe.readings[0].width - 1 : 0;
  const std::vector<std::string> hypotheses = Hypotheses(engine, options);
  const size_t count = hypotheses.size();
  const bool are_independent = options.multi_label || count == 1;

  std::vector<float> all_logits(texts.size() * count);
  std::vector<char> truncated(all_logits.size());
  engine.Run(
      all_logits.size(),
      [&](size_t i) {
        return engine.tokenizer().EncodePair(texts[i / count], hypotheses[i % count],
                                             recipe.most_tokens, Truncate::kOnlyFirst,
                                             options.truncation_side);
      },
      [&](size_t i, const Encoding& encoding, size_t, std::span<const float> logits) {
        // The softmax of two logits is the sigmoid of their difference.
        all_logits[i] = logits[*entailment] - (are_independent ? logits[contradiction] : 0);
        truncated[i] = static_cast<char>(encoding.truncated);
      },
      [&](size_t i) { return i / count; });

  const Scoring scoring = are_independent ? Scoring::kSigmoid : Scoring::kSoftmax;
  std::vector<Classification> results(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    const auto logits = std::span<const float>(all_logits).subspan(i * count, count);
    const std::vector<float> scores = Scores(options.raw_scores ? Scoring::kNone : scoring, logits);
    for (const size_t label : Best(logits, options.top_k)) {
      results[i].labels.push_back({options.labels[label], scores[label]});
    }
    results[i].truncated =
        std::ranges::count(std::span(truncated).subspan(i * count, count), 1) > 0;
  }
  return results;
}

Plain PlainOf(const Classification& found) { return PlainLabels(found.labels); }

TaskCall PrepareClassify(const Model& model, Keywords& given) {
  return [model, options = Taken<ClassifyOptions>(given)](const TaskInputs& inputs) {
    return ResultsOf(model.info().takes_images() ? model.Classify(inputs.images, options)
                                                 : model.Classify(inputs.texts, options),
                     PlainOf);
  };
}

TaskCall PreparePairs(const Model& model, Keywords& given) {
  return [model, options = Taken<ClassifyOptions>(given)](const TaskInputs& inputs) {
    return ResultsOf(model.Classify(PairsOf<TextPair>(inputs), options), PlainOf);
  };
}

}  // namespace

std::vector<Classification> Model::Classify(Texts texts, const ClassifyOptions& options) const {
  state_->RequireTask(Task::kClassify);
  RequirePositive("top_k", options.top_k);
  return (options.labels.empty() ? WithOwnLabels : ZeroShot)(*state_, texts, options);
}

std::vector<Classification> Model::Classify(std::span<const TextPair> pairs,
                                            const ClassifyOptions& options) const {
  const Engine& engine = *state_;
  const Recipe& recipe = engine.recipe();
  if (recipe.task != Task::kRerank) engine.RequireTask(Task::kClassify);
  RequirePositive("top_k", options.top_k);
  if (!options.labels.empty() || HasZeroShotSettings(options)) {
    throw UsageError("labels, multi_label and hypothesis_template are for single texts");
  }
  return Labelled(engine, pairs.size(), options, [&](size_t i) {
    std::array<std::string, 2> storage;
    return engine.tokenizer().EncodePair(
        engine.Prepared(engine.Prompt({}), pairs[i].first, storage[0]),
        engine.Prepared("", pairs[i].second, storage[1]), recipe.most_tokens,
        Truncate::kLongestFirst, options.truncation_side);
  });
}

std::vector<Classification> Model::Classify(Images images, const ClassifyOptions& options) const {
  state_->RequireTask(Task::kClassifyImages);
  RequirePositive("top_k", options.top_k);
  if (!options.labels.empty() || HasZeroShotSettings(options)) {
    throw UsageError("labels, multi_label and hypothesis_template are for text");
  }
  std::vector<Classification> results(images.size());
  RunImages(*state_, images, [&](size_t i, size_t output, std::span<const float> logits) {
    AddLabels(state_->recipe(), options, output, logits, results[i]);
  });
  return results;
}

void TakeKeywords(Keywords& given, ClassifyOptions& options) {
  given.Take("labels", options.labels);
  given.Take("hypothesis_template", options.hypothesis_template);
  given.Take("multi_label", options.multi_label);
  given.Take("raw_scores", options.raw_scores);
  given.Take("top_k", options.top_k);
}

PlainList PlainLabels(std::span<const ScoredLabel> labels) {
  return ListOf(labels, [](const ScoredLabel& label) {
    PlainObject object{{"label", label.label}, {"score", label.score}};
    if (!label.head.empty()) object.emplace_back("head", label.head);
    return object;
  });
}

const TaskMethod kClassifyMethod{"classify", "text", "", "labels", PrepareClassify};
const TaskMethod kClassifyPairsMethod{"classify_pairs", "text", "text_pair", "labels",
                                      PreparePairs};

}  // namespace ingot
