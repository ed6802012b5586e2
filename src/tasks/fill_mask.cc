#include <algorithm>

#include "tasks/engine.h"
#include "tasks/task_list.h"

namespace ingot {
namespace {

Encoding EncodeMasked(const Engine& engine, std::string_view text) {
  const Recipe& recipe = engine.recipe();
  Encoding encoding = engine.tokenizer().Encode(text, recipe.most_tokens);
  const auto kept = std::ranges::count(encoding.ids, recipe.mask_id);
  if (encoding.truncated &&
      std::ranges::count(engine.tokenizer().Split(text).ids, recipe.mask_id) > kept) {
    throw DataError("a {} lies past the limit of {} tokens", recipe.mask_token, recipe.most_tokens);
  }
  if (kept == 0) throw DataError("the text has no {}", recipe.mask_token);
  return encoding;
}

Plain PlainOf(const FilledMasks& filled) {
  return ListOf(filled.masks, [](const std::vector<ScoredToken>& tokens) {
    return ListOf(tokens, [](const ScoredToken& token) {
      return PlainObject{{"token", token.token}, {"id", token.id}, {"score", token.score}};
    });
  });
}

TaskCall PrepareFillMask(const Model& model, Keywords& given) {
  FillMaskOptions options;
  given.Take("top_k", options.top_k);
  return [model, options](const TaskInputs& inputs) {
    return ResultsOf(model.FillMask(inputs.texts, options), PlainOf);
  };
}

}  // namespace

std::vector<FilledMasks> Model::FillMask(Texts texts, const FillMaskOptions& options) const {
  const Engine& engine = *state_;
  engine.RequireTask(Task::kFillMask);
  RequirePositive("top_k", options.top_k);
  const size_t vocabulary = engine.recipe().readings[0].width;

  std::vector<FilledMasks> results(texts.size());
  engine.Run(
      texts.size(), [&](size_t i) { return EncodeMasked(engine, texts[i]); },
      [&](size_t i, const Encoding& encoding, size_t, std::span<const float> all_logits) {
        results[i].truncated = encoding.truncated;
        for (size_t at = 0; at < all_logits.size(); at += vocabulary) {
          const auto logits = all_logits.subspan(at, vocabulary);
          const std::vector<float> scores = Scores(Scoring::kSoftmax, logits);
          std::vector<ScoredToken>& tokens = results[i].masks.emplace_back();
          for (const size_t index : Best(logits, options.top_k)) {
            const auto id = static_cast<int32_t>(index);
            tokens.push_back({engine.tokenizer().Decode(id), id, scores[index]});
          }
        }
      });
  return results;
}

const TaskMethod kFillMaskMethod{"fill_mask", "text", "", "masks", PrepareFillMask};

}  // namespace ingot
