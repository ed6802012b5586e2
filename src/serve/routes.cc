#include "serve/routes.h"

#include "page_files.h"
#include "serve/results.h"
#include "serve/scheduler.h"

namespace ingot::serve {
namespace {

Outcome Health(const Call&) { return Reply{.content_type = "text/plain"}; }
Outcome KserveHealth(const Call&) { return Reply{.body = R"({"live":true,"ready":true})"}; }
Outcome Script(const Call&) { return Reply{200, kPageScript, "text/javascript; charset=utf-8"}; }
Outcome ListResults(const Call& call) { return Reply{.body = call.server.results.Listing()}; }

Outcome PageOrHealth(const Call& call) {
  if (call.request.Header("accept").find("text/html") == std::string::npos) return Health(call);
  return Reply{200,
               kPage,
               "text/html; charset=utf-8",
               {{"content-security-policy",
                 "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src data:; "
                 "connect-src 'self'; form-action 'none'; frame-ancestors 'none'"}}};
}

Outcome Prometheus(const Call& call) {
  return Reply{200, call.server.metrics.Text(call.server.scheduler.jobs()),
               "text/plain; version=0.0.4; charset=utf-8"};
}

Outcome Predict(const Call& call) {
  return call.dialect == Dialect::kEdge ? EdgePredict(call) : PredictLabels(call);
}

Outcome Rerank(const Call& call) {
  return call.dialect == Dialect::kCohere ? RerankDocuments(call) : RerankTexts(call);
}

Outcome Invocation(const Call& call) {
  const bool has_labels = call.Choose(kHasTask).task() == "text-classification";
  return has_labels && !call.body.Has("query") ? PredictLabels(call) : AnyTask(call);
}

#define INGOT_CUTTING " truncate:boolean truncation_direction:string"
constexpr std::string_view kOpenAiFields =
    "input:! encoding_format:string dimensions:integer prompt_name:string";
constexpr std::string_view kTaskFields = "inputs:! parameters:object";
constexpr std::string_view kEdgeFields = "text:string! metadata:object offsets:string";
constexpr std::string_view kTensorFields =
    "inputs:array! outputs:array id:string parameters:object";
constexpr unsigned kOpen = Route::kNeedsNoKey;
using enum Dialect;

constexpr Route kRoutes[] = {
    {"POST", "/v1/embeddings", OpenAiEmbeddings, kOpenAi, "Embed texts, as OpenAI", kOpenAiFields},
    {"POST", "/embeddings", OpenAiEmbeddings, kOpenAi, "Embed texts, as OpenAI", kOpenAiFields},
    {"GET", "/v1/models", OpenAiModels, kOpenAi, "List the models"},
    {"GET", "/v1/models/{model}", OpenAiModel, kOpenAi, "Describe a model"},
    {"GET", "/models", OpenAiModels, kOpenAi, "List the models"},

    {"POST", "/embed", Embed, kTei, "Embed texts or lists of ids",
     "inputs:! prompt_name:string normalize:boolean dimensions:integer" INGOT_CUTTING},
    {"POST", "/embed_all", EmbedAll, kTei, "Embed each token",
     "inputs:! prompt_name:string" INGOT_CUTTING},
    {"POST", "/similarity", Similarity, kTei, "Compare sentences with one",
     "inputs:object! parameters:object"},
    {"POST", "/predict", Predict, kTei, "Classify inputs; with text, classify or redact that",
     "inputs: raw_scores:boolean text:string metadata:object offsets:string" INGOT_CUTTING},
    {"POST", "/rerank", Rerank, kTei, "Rank texts; with documents, as /v1/rerank",
     "query:string! texts:array documents:array raw_scores:boolean "
     "return_text:boolean" INGOT_CUTTING},
    {"POST", "/tokenize", Tokenize, kTei, "Split texts into tokens",
     "inputs:! add_special_tokens:boolean prompt_name:string"},
    {"POST", "/decode", Decode, kTei, "Join ids into texts",
     "ids:array! skip_special_tokens:boolean"},
    {"GET", "/info", Info, kTei, "Describe a model"},
    {"POST", "/", AnyTask, kTei, "Do the model's task, as Hugging Face", kTaskFields,
     Route::kTakesImage},
    {"POST", "/invocations", Invocation, kTei, "Do the model's task", kTaskFields,
     Route::kTakesImage},

    {"POST", "/v1/rerank", RerankDocuments, kCohere, "Rank documents, as Cohere and Jina",
     "query:string! documents:array! top_n:integer return_documents:boolean rank_fields:array"},
    {"POST", "/v2/rerank", RerankDocumentsV2, kCohere, "Rank documents, as Cohere",
     "query:string! documents:array! top_n:integer max_tokens_per_doc:integer"},

    {"GET", "/v2", KserveServer, kKserve, "Describe the server"},
    {"GET", "/v2/health/live", KserveHealth, kKserve, "Check health", "", kOpen},
    {"GET", "/v2/health/ready", KserveHealth, kKserve, "Check health", "", kOpen},
    {"GET", "/v2/models/{model}/versions/1/ready", KserveModelReady, kKserve, "Check a model"},
    {"GET", "/v2/models/{model}/ready", KserveModelReady, kKserve, "Check a model"},
    {"GET", "/v2/models/{model}/versions/1", KserveModel, kKserve, "Describe a model's tensors"},
    {"GET", "/v2/models/{model}", KserveModel, kKserve, "Describe a model's tensors"},
    {"POST", "/v2/models/{model}/versions/1/infer", KserveInfer, kKserve, "Run tensors",
     kTensorFields, Route::kTakesTensors},
    {"POST", "/v2/models/{model}/infer", KserveInfer, kKserve, "Run tensors", kTensorFields,
     Route::kTakesTensors},

    {"POST", "/predict_async", EdgePredict, kEdge, "Start to classify or redact a text",
     kEdgeFields, Route::kAnswersLater},
    {"GET", "/request_status", EdgeRequestStatus, kEdge, "Get the result of a request_id"},
    {"GET", "/list_results", ListResults, kEdge, "List the states and ages of results"},
    {"GET", "/status", EdgeStatus, kEdge, "Describe the models and the queue"},

    {"GET", "/", PageOrHealth, kTei, "Get the page, or else check health", "", kOpen},
    {"GET", "/page.js", Script, kTei, "Get the page's script", "", kOpen},
    {"GET", "/health", Health, kTei, "Check health", "", kOpen},
    {"GET", "/ping", Health, kTei, "Check health", "", kOpen},
    {"GET", "/metrics", Prometheus, kTei, "Get Prometheus metrics", "", kOpen},
    {"GET", "/openapi.json", OpenApi, kTei, "Get this description", "", kOpen},
};

}  // namespace

std::span<const Route> Routes() { return kRoutes; }

}  // namespace ingot::serve
