// From a request to its route, and from a finished job to its reply.

#include "ingot/server.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "base/threads.h"
#include "serve/access.h"
#include "serve/results.h"
#include "serve/routes.h"
#include "serve/scheduler.h"
#include "text/characters.h"

namespace ingot::serve {
namespace {

struct Match {
  const Route* route = nullptr;
  std::optional<std::string> model;
  // Whether the route is for another method.
  bool has_wrong_method = false;
};

Match FindRoute(const Request& request) {
  Match match;
  std::string_view path = request.path;
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (absl::ConsumePrefix(&path, "/models/")) {
    const size_t end = std::min(path.find('/'), path.size());
    match.model = path.substr(0, end);
    path = end == path.size() ? "/" : path.substr(end);
  }
  const std::string_view method =
      request.method == "HEAD" ? std::string_view("GET") : request.method;
  for (const Route& route : Routes()) {
    constexpr std::string_view kModel = "{model}";
    const size_t at = route.path.find(kModel);
    std::string_view name = path;
    const bool fits = at == path.npos
                          ? path == route.path
                          : absl::ConsumePrefix(&name, route.path.substr(0, at)) &&
                                absl::ConsumeSuffix(&name, route.path.substr(at + kModel.size()));
    if (!fits) continue;
    match.route = &route;
    match.has_wrong_method = route.method != method;
    if (match.has_wrong_method) continue;
    if (at != path.npos) match.model = name;
    break;
  }
  return match;
}

// JPEG, PNG or WebP.
bool IsImage(std::string_view body) {
  return body.starts_with("\xFF\xD8") || body.starts_with("\x89PNG") || body.starts_with("RIFF");
}

void ReadBody(Call& call, const Route& route) {
  const Request& request = call.request;
  std::string_view json = request.body;
  if (const auto coding = request.Header("content-encoding");
      !coding.empty() && coding != "identity") {
    throw Refusal(415, "a compressed body is not supported");
  }
  if ((route.traits & Route::kTakesImage) != 0 &&
      (IsImage(json) || request.Header("content-type").starts_with("image/"))) {
    call.bytes = json;
    return;
  }
  const std::string_view length = request.Header("inference-header-content-length");
  if ((route.traits & Route::kTakesTensors) != 0 && !length.empty()) {
    size_t size = 0;
    if (!absl::SimpleAtoi(length, &size) || size > json.size()) {
      throw UsageError("Inference-Header-Content-Length must be a size within the body");
    }
    call.bytes = json.substr(size);
    json = json.substr(0, size);
  }
  Element root;
  if (const auto error = call.parser.parse(json.data(), json.size()).get(root)) {
    throw Refusal(400,
                  fmt::format("the body is not valid JSON: {}", simdjson::error_message(error)));
  }
  call.body = Fields(root, "the body");
  // Two APIs share each of these paths.
  if (route.path == "/predict" && call.body.Has("text")) call.dialect = Dialect::kEdge;
  if (route.path == "/rerank" && call.body.Has("documents") && !call.body.Has("texts")) {
    call.dialect = Dialect::kCohere;
  }
}

void AddMeasures(const Job& job, Headers& headers) {
  const auto add = [&](const char* name, auto number) {
    headers.emplace_back(name, std::to_string(std::llround(number)));
  };
  size_t characters = 0;
  for (const Item& item : job.items) {
    characters += CountCharacters(item.text) + CountCharacters(item.second);
  }
  const Timings& timings = job.timings;
  headers.emplace_back("x-compute-type", "cpu");
  add("x-compute-characters", characters);
  if (job.Tokens() > 0) add("x-compute-tokens", job.Tokens());
  add("x-compute-time", timings.computing * 1e3);
  add("x-total-time", timings.total * 1e3);
  add("x-tokenization-time", timings.tokenizing * 1e3);
  add("x-queue-time", timings.queued * 1e3);
  add("x-inference-time", (timings.computing - timings.tokenizing) * 1e3);
  if (const auto cut = std::ranges::count_if(job.items, &Item::truncated))
    add("x-truncated-inputs", cut);
}

Reply Finish(const Call& call, const Job& job) {
  try {
    if (job.error) std::rethrow_exception(job.error);
    const auto cut = std::ranges::find_if(job.items, &Item::truncated);
    if (!job.may_truncate && cut != job.items.end()) {
      throw UsageError("input {} is over the model's length limit, and \"truncate\" is false",
                       cut - job.items.begin());
    }
    Reply reply = job.finish(job);
    AddMeasures(job, reply.headers);
    call.server.metrics.CountSuccess(job);
    return reply;
  } catch (...) {
    return ErrorReply(call, std::current_exception());
  }
}

class Service : public Handler {
 public:
  Service(const Access& access, Server& server) : access_(access), server_(server) {}

  std::optional<Reply> Screen(const Request& request) override {
    const Match match = FindRoute(request);
    const bool needs_key =
        match.route == nullptr || (match.route->traits & Route::kNeedsNoKey) == 0 || match.model;
    if (const auto refusal = access_.Check(request, needs_key)) {
      return Refuse(request, refusal->status(), refusal->what());
    }
    if (match.route == nullptr)
      return Refuse(request, 404, "there is no such route; see /openapi.json");
    if (!match.has_wrong_method) return std::nullopt;
    Reply reply = Refuse(request, 405, fmt::format("this route takes {}", match.route->method));
    reply.headers.emplace_back("allow", match.route->method);
    return reply;
  }

  Reply Refuse(const Request& request, int status, const std::string& message) override {
    const Route* route = FindRoute(request).route;
    return ErrorReply({server_, {}, route != nullptr ? route->dialect : Dialect::kTei}, status,
                      message);
  }

  void Handle(Request request, Respond respond) override {
    Match match = FindRoute(request);
    const Route& route = *match.route;
    const auto call =
        std::make_shared<Call>(server_, std::move(request), route.dialect, std::move(match.model));
    try {
      if (call->model_in_path) server_.catalog.Named(*call->model_in_path);
      if (route.method == "POST") ReadBody(*call, route);
      Outcome outcome = route.adapt(*call);
      if (Reply* reply = std::get_if<Reply>(&outcome)) return respond(std::move(*reply));
      Job& job = std::get<Job>(outcome);
      if ((route.traits & Route::kAnswersLater) != 0)
        return respond(StartForLater(call, std::move(job)));
      job.is_abandoned = [&request = call->request] { return request.IsAbandoned(); };
      job.done = [call, respond](const Job& ended) { respond(Finish(*call, ended)); };
      server_.scheduler.Submit(std::move(job));
    } catch (...) {
      respond(ErrorReply(*call, std::current_exception()));
    }
  }

 private:
  Reply StartForLater(const std::shared_ptr<Call>& call, Job job) {
    const std::string& id = call->id();
    Reply receipt{202, server_.results.Begin(id, call->request.body.size())};
    job.is_abandoned = [] { return false; };
    job.done = [call](const Job& ended) {
      call->server.results.End(call->id(), Finish(*call, ended));
    };
    try {
      server_.scheduler.Submit(std::move(job));
    } catch (...) {
      server_.results.Forget(id);
      throw;
    }
    return receipt;
  }

  const Access& access_;
  Server& server_;
};

}  // namespace
}  // namespace ingot::serve

void ingot::Serve(const ServerOptions& options, const LoadOptions& loading,
                  const ServerEvents& events) {
  // What can fail at once comes before the models load.
  const serve::Access access(options);
  serve::Listener listener(options.host, options.port, options.max_body_mib << 20);
  const serve::Catalog catalog(options.models, loading, events);
  serve::Metrics metrics;
  serve::Results results;
  // Its last jobs run as it ends, and need the others.
  std::optional<serve::Scheduler> scheduler(std::in_place, SharedPool(loading.threads)->count(),
                                            options.max_queue, metrics);
  serve::Server server{options, catalog, *scheduler, metrics, results};
  serve::Service service(access, server);
  listener.Run(service, [&] {
    if (events.listening) events.listening(listener.url());
  });
  scheduler.reset();
}
