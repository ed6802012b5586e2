#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/json_text.h"
#include "serve/routes.h"

namespace ingot::serve {
namespace {

Json BodyOf(const Route& route) {
  Json schema{{"type", "object"}, {"properties", {{"model", {{"type", "string"}}}}}};
  for (const std::string_view field : absl::StrSplit(route.fields, ' ')) {
    auto [name, type] = std::pair<std::string, std::string_view>(absl::StrSplit(field, ':'));
    if (absl::ConsumeSuffix(&type, "!")) schema["required"].push_back(name);
    schema["properties"][name] = type.empty() ? Json::object() : Json{{"type", type}};
  }
  Json content{{"application/json", {{"schema", schema}}}};
  if ((route.traits & Route::kTakesImage) != 0) content["image/*"] = Json::object();
  if ((route.traits & Route::kTakesTensors) != 0)
    content["application/octet-stream"] = Json::object();
  return {{"required", true}, {"content", content}};
}

Json Parameter(const char* name, const char* place) {
  return {{"name", name}, {"in", place}, {"required", true}, {"schema", {{"type", "string"}}}};
}

Json OperationOf(const Route& route) {
  const bool answers_later = (route.traits & Route::kAnswersLater) != 0;
  Json operation{{"summary", route.summary}};
  Json& responses = operation["responses"];
  responses[answers_later ? "202" : "200"]["description"] =
      answers_later ? "Accepted" : "The result";
  responses["4XX"]["description"] = "A refusal, with its cause";
  if (route.method == "POST") {
    responses["429"]["description"] = "The queue is full; see Retry-After";
    operation["requestBody"] = BodyOf(route);
  }
  if (route.path.find("{model}") != std::string::npos) {
    operation["parameters"].push_back(Parameter("model", "path"));
  }
  if (route.adapt == EdgeRequestStatus) {
    operation["parameters"].push_back(Parameter("request_id", "query"));
  }
  if ((route.traits & Route::kNeedsNoKey) != 0) operation["security"] = Json::array();
  return operation;
}

}  // namespace

Outcome OpenApi(const Call& call) {
  Json api{{"openapi", "3.1.0"}, {"info", {{"title", "ingot"}, {"version", INGOT_VERSION}}}};
  api["servers"].push_back({{"url", "/"}});
  Json& scoped = api["servers"].emplace_back(Json{{"url", "/models/{alias}"}});
  scoped["variables"]["alias"]["default"] = "ALIAS";
  if (!call.server.options.api_key.empty()) {
    api["components"]["securitySchemes"]["key"] = {{"type", "http"}, {"scheme", "bearer"}};
    api["security"].push_back({{"key", Json::array()}});
  }
  for (const Route& route : Routes()) {
    api["paths"][std::string(route.path)][route.method == "GET" ? "get" : "post"] =
        OperationOf(route);
  }
  return Reply{.body = Dump(api)};
}

}  // namespace ingot::serve
