#include <algorithm>

#include "tasks/document.h"
#include "tasks/engine.h"

namespace ingot {
namespace {

struct Prediction {
  uint32_t label;
  float score;
};

// A label of the BIO, BIOES or BILOU scheme, or a bare type.
struct Tag {
  explicit Tag(std::string_view label) : type(label) {
    if (label.size() < 3 || label[1] != '-') return;
    if (std::string_view("BIESLU").find(label[0]) == label.npos) return;
    type.remove_prefix(2);
    opens = label[0] == 'B' || label[0] == 'S' || label[0] == 'U';
    closes = label[0] != 'B' && label[0] != 'I';
  }

  std::string_view type;
  bool opens = false;
  bool closes = false;
};

// A run of words with one type.
struct Run {
  std::string_view type;
  ByteRange range;
  double score_sum = 0;
  size_t words = 0;
  bool is_closed = false;
};

std::vector<Run> FindRuns(const Document& document, std::span<const Prediction> predictions,
                          const Reading& reading, Aggregation aggregation) {
  std::vector<Run> runs;
  for (size_t first = 0, end = 0; first < document.size(); first = end) {
    end =
        aggregation == Aggregation::kSimple ? first + 1 : document.WordEnd(first, document.size());
    ByteRange range = document.Span(first, end);
    // The tokens of one character's bytes each cover all of it.
    if (!runs.empty()) range.start = std::max(range.start, runs.back().range.end);
    if (range.start >= range.end) continue;
    const auto pieces =
        predictions.subspan(first, aggregation == Aggregation::kMax ? end - first : 1);
    const Prediction& word = *std::ranges::max_element(pieces, {}, &Prediction::score);
    const Tag tag(reading.labels[word.label]);
    if (runs.empty() || runs.back().is_closed || runs.back().type != tag.type || tag.opens) {
      runs.push_back({tag.type, range});
    }
    Run& run = runs.back();
    run = {tag.type,
           {run.range.start, range.end},
           run.score_sum + word.score,
           run.words + 1,
           tag.closes};
  }
  return runs;
}

std::vector<Entity> EntitiesOf(std::string_view text, std::span<const Run> runs,
                               const Reading& reading, Offsets unit) {
  OffsetCounter offsets(text, unit);
  std::vector<Entity> entities;
  for (const Run& run : runs) {
    const auto score = static_cast<float>(run.score_sum / static_cast<double>(run.words));
    if (run.type == "O" || (reading.threshold && score < *reading.threshold)) continue;
    const auto [start, end] = run.range;
    entities.push_back({std::string(run.type), offsets.At(start), offsets.At(end),
                        std::string(text.substr(start, end - start)), score});
  }
  return entities;
}

}  // namespace

Aggregation ParseAggregation(std::string_view name) {
  if (name == "first") return Aggregation::kFirst;
  if (name == "max") return Aggregation::kMax;
  if (name == "simple") return Aggregation::kSimple;
  throw UsageError("aggregation must be first, max or simple, not {:?}", name);
}

std::vector<std::vector<Entity>> Model::Entities(Texts texts, const EntityOptions& options) const {
  const Engine& engine = *state_;
  engine.RequireTask(Task::kEntities);
  const Reading& reading = engine.recipe().readings[0];
  const size_t room = engine.recipe().most_tokens - engine.tokenizer().SpecialCount(false);
  constexpr size_t kUsualStride = 128;
  const size_t stride = options.stride.value_or(std::min(kUsualStride, room / 3));
  RequireStride(stride, room);

  std::vector<std::vector<Entity>> results(texts.size());
  const auto run_group = [&](size_t first, size_t end) {
    std::vector<Document> documents(end - first);
    engine.ForEachInput(first, end,
                        [&](size_t i) { documents[i - first] = {engine.tokenizer(), texts[i]}; });
    std::vector<Window> windows;
    std::vector<std::vector<Prediction>> predictions;
    for (const Document& document : documents) {
      document.AddWindows(predictions.size(), room, stride, windows);
      predictions.emplace_back(document.size());
    }
    engine.Run(
        windows.size(),
        [&](size_t i) {
          return engine.tokenizer().Wrap(documents[windows[i].document].Ids(windows[i]));
        },
        [&](size_t i, const Encoding& encoding, size_t, std::span<const float> all_logits) {
          // A token that two windows share is read from the one that sees more around it.
          const Window& window = windows[i];
          std::vector<Prediction>& own = predictions[window.document];
          const size_t low = window.first == 0 ? 0 : window.first + stride / 2;
          const size_t high = window.end - (window.end == own.size() ? 0 : stride - stride / 2);
          for (size_t token = low; token < high; ++token) {
            const size_t row = encoding.first_start + token - window.first;
            const auto logits = all_logits.subspan(row * reading.width, reading.width);
            const auto label = std::ranges::max_element(logits) - logits.begin();
            own[token] = {static_cast<uint32_t>(label), Scores(reading.scoring, logits)[label]};
          }
        },
        [&](size_t i) { return first + windows[i].document; });
    engine.ForEachInput(first, end, [&](size_t i) {
      const std::vector<Run> runs =
          FindRuns(documents[i - first], predictions[i - first], reading, options.aggregation);
      results[i] = EntitiesOf(texts[i], runs, reading, options.offsets);
    });
  };
  ForEachGroup(texts.size(), [&](size_t i) { return texts[i].size(); }, run_group);
  return results;
}

}  // namespace ingot
