// Ranking, in the shapes of Text Embeddings Inference, Cohere and Jina.

#include <absl/strings/str_join.h>

#include <set>

#include "base/json_text.h"
#include "serve/inputs.h"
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

// The values of an object's `fields`, a line each and in that order. Some may be absent.
std::string_view TextOf(const Call& call, Element document, std::string_view name,
                        std::span<const std::string_view> fields) {
  if (!document.is_object()) return As<std::string_view>(document, name);
  const Fields members(document, name);
  if (fields.empty()) return As<std::string_view>(members.Require("text"), name);
  std::vector<std::string> lines;
  for (const std::string_view field : fields) {
    const auto value = members.Find(field);
    if (!value) continue;
    lines.push_back(value->is_string() ? std::string(As<std::string_view>(*value, name))
                                       : simdjson::minify(*value));
  }
  if (lines.empty()) throw UsageError("a document has none of the \"rank_fields\"");
  return call.decoded.emplace_back(absl::StrJoin(lines, "\n"));
}

std::vector<std::string_view> RankFields(const Call& call) {
  constexpr size_t kMostFields = 64;
  using Names = std::vector<std::string_view>;
  Names fields = call.body.Find<Names>("rank_fields").value_or(Names());
  // A name that is given again would multiply the text.
  if (fields.size() > kMostFields ||
      std::set(fields.begin(), fields.end()).size() < fields.size()) {
    throw UsageError("\"rank_fields\" takes up to {} different names", kMostFields);
  }
  return fields;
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
  const std::vector<std::string_view> fields = RankFields(call);
  for (const Element document : Documents(call, name)) {
    job.items.push_back(
        {.text = query, .second = TextOf(call, document, name, fields), .is_pair = true});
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
  return Relevance(call, call.body.Flag("return_documents", true));
}

Outcome RerankDocumentsV2(const Call& call) {
  if (call.body.Object("relevant_spans").Text("mode") == "enabled") {
    throw UsageError("\"relevant_spans\" is not supported");
  }
  return Relevance(call, false);
}

}  // namespace ingot::serve
