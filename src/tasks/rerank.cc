#include "tasks/engine.h"

namespace ingot {

std::vector<RankedDocument> Model::Rerank(std::string_view query, Texts documents,
                                          const RerankOptions& options) const {
  const Engine& engine = *state_;
  const Recipe& recipe = engine.recipe();
  // Files do not always tell a cross-encoder from another classifier with one label.
  const bool is_classifier = recipe.task == Task::kClassify && recipe.readings.size() == 1 &&
                             recipe.readings[0].width == 1;
  if (!is_classifier) engine.RequireTask(Task::kRerank);
  RequirePositive("top_k", options.top_k);
  std::string query_storage;
  query = engine.Prepared(engine.Prompt({}), query, query_storage);
  // A bad query is no document's fault.
  At("the query", [&] { engine.tokenizer().Split(query); });

  std::vector<float> logits(documents.size());
  std::vector<char> truncated(documents.size());
  engine.Run(
      documents.size(),
      [&](size_t i) {
        std::string storage;
        return engine.tokenizer().EncodePair(query, engine.Prepared("", documents[i], storage),
                                             recipe.most_tokens);
      },
      [&](size_t i, const Encoding& encoding, size_t, std::span<const float> logit) {
        logits[i] = logit[0];
        truncated[i] = static_cast<char>(encoding.truncated);
      });

  const Scoring scoring = is_classifier ? Scoring::kSigmoid : recipe.readings[0].scoring;
  std::vector<RankedDocument> ranking;
  for (const size_t i : Best(logits, options.top_k)) {
    const float score = Scores(scoring, {&logits[i], 1})[0];
    ranking.push_back({i, options.raw_scores ? logits[i] : score, truncated[i] != 0});
  }
  return ranking;
}

}  // namespace ingot
