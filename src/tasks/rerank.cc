#include "tasks/engine.h"
#include "tasks/task_list.h"

namespace ingot {
namespace {

// Neighbours with one query are ranked together.
TaskCall PrepareRerank(const Model& model, Keywords& given) {
  return [model, options = Taken<RerankOptions>(given)](const TaskInputs& inputs) {
    const Texts queries = inputs.texts;
    if (queries.empty()) model.Rerank("", {}, options);  // It checks the options.
    std::vector<TaskResult> results;
    ForEachRun(queries, std::identity(), [&](size_t first, size_t count) {
      for (const auto [index, score, truncated] :
           model.Rerank(queries[first], inputs.seconds.subspan(first, count), options)) {
        results.push_back(
            {first + index, PlainObject{{"index", first + index}, {"score", score}}, truncated});
      }
    });
    return results;
  };
}

}  // namespace

std::vector<RankedDocument> Model::Rerank(std::string_view query, Texts documents,
                                          const RerankOptions& options) const {
  const Engine& engine = *state_;
  const Recipe& recipe = engine.recipe();
  const bool is_classifier = recipe.classifies_by_one_score();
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

void TakeKeywords(Keywords& given, RerankOptions& options) {
  given.Take("raw_scores", options.raw_scores);
  given.Take("top_k", options.top_k);
}

const TaskMethod kRerankMethod{"rerank", "query", "document", "score", PrepareRerank};

}  // namespace ingot
