// Ranking, in the shapes of Text Embeddings Inference, Cohere and Jina.

#include "serve/inputs.h"
#include "serve/json_text.h"
#include "serve/operations.h"
#include "serve/routes.h"

namespace ingot::serve {
namespace {

struct Ranked {
  size_t index;
  float score;
};

std::vector<Element> Documents(const Call& call, std::string_view name) {
  const Element documents = call.body.Require(name);
  if (!documents.is_array()) throw UsageError("\"{}\" needs a list", name);
  return OneOrMany(documents, name);
}

// Of pairs, so that the documents of different queries share batches.
Job Pairs(const Call& call, std::string_view name, size_t most_tokens = SIZE_MAX) {
  const auto query = call.body.Require<std::string_view>("query");
  if (query.empty()) throw Refusal(400, "\"query\" is empty");
  // It is read again for each document.
  constexpr size_t kMostQueryBytes = 1 << 17;
  if (query.size() > kMostQueryBytes)
    throw UsageError("\"query\" has over {} bytes", kMostQueryBytes);
  Job job{Classifying(call.Choose(kRanks),
                      {.raw_scores = true, .truncation_side = SideOf(call.body)}, most_tokens)};
  for (const Element document : Documents(call, name)) {
    const Element text = document.is_object() ? Fields(document, name).Require("text") : document;
    job.items.push_back(
        {.text = query, .second = As<std::string_view>(text, name), .is_pair = true});
  }
  return job;
}

std::vector<Ranked> Ranking(const Job& job, Scoring scoring, std::optional<size_t> count) {
  std::vector<float> logits;
  for (const Item& item : job.items) logits.push_back(item.labels.at(0).score);
  const std::vector<float> scores = Scores(scoring, logits);
  std::vector<Ranked> ranking;
  for (const size_t index : Best(logits, count)) ranking.push_back({index, scores[index]});
  return ranking;
}

Job Relevance(const Call& call, bool returns_documents) {
  Job job = Pairs(call, "documents", call.body.Count("max_tokens_per_doc").value_or(SIZE_MAX));
  job.finish = [&call, returns_documents, count = call.body.Count("top_n")](const Job& done) {
    const std::vector<Element> documents = Documents(call, "documents");
    const std::string results = List(Ranking(done, Scoring::kSigmoid, count), [&](Ranked ranked) {
      std::string json =
          fmt::format(R"({{"index":{},"relevance_score":{}}})", ranked.index, ranked.score);
      if (!returns_documents) return json;
      const Element document = documents[ranked.index];
      const std::string given = simdjson::minify(document);
      return WithMembers(
          json, R"("document":)" + (document.is_object() ? given : R"({"text":)" + given + '}'));
    });
    return Reply{.body =
                     fmt::format(R"({{"id":"{}","model":"{}","object":"list","results":{},)"
                                 R"("usage":{{"total_tokens":{}}},"meta":{{}}}})",
                                 call.id(), call.Choose(kRanks).alias(), results, done.Tokens())};
  };
  return job;
}

}  // namespace

Outcome RerankTexts(const Call& call) {
  Job job = Pairs(call, "texts");
  job.may_truncate = call.body.Flag("truncate", true);
  job.finish = [scoring = call.body.Flag("raw_scores") ? Scoring::kNone : Scoring::kSigmoid,
                returns_text = call.body.Flag("return_text"),
                count = call.body.Count("top_n")](const Job& done) {
    return Reply{.body = List(Ranking(done, scoring, count), [&](Ranked ranked) {
                   return fmt::format(
                       R"({{"index":{},"score":{}{}}})", ranked.index, ranked.score,
                       returns_text ? R"(,"text":)" + Quoted(done.items[ranked.index].second) : "");
                 })};
  };
  return job;
}

Outcome RerankDocuments(const Call& call) {
  call.body.RequireUsual<size_t>("max_chunks_per_doc", 1);
  const auto fields = call.body.Find<std::vector<std::string_view>>("rank_fields");
  if (fields && *fields != std::vector<std::string_view>{"text"}) {
    throw UsageError(R"("rank_fields" is supported only as ["text"])");
  }
  return Relevance(call, call.body.Flag("return_documents", true));
}

Outcome RerankDocumentsV2(const Call& call) { return Relevance(call, false); }

}  // namespace ingot::serve
