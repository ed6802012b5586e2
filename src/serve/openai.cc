#include <absl/strings/escaping.h>

#include "base/json_text.h"
#include "serve/inputs.h"
#include "serve/operations.h"
#include "serve/routes.h"

namespace ingot::serve {
namespace {

// Of little-endian float32, as this machine's are.
std::string Base64(std::span<const float> values) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  return '"' + absl::Base64Escape(bytes) + '"';
}

Json Described(const Call& call, const Served& served) {
  return {{"id", served.alias()},
          {"object", "model"},
          {"created", std::chrono::system_clock::to_time_t(call.server.start)},
          {"owned_by", "ingot"}};
}

}  // namespace

Outcome OpenAiEmbeddings(const Call& call) {
  const Served& served = call.Choose(kEmbeds);
  const std::string_view format = call.body.Text("encoding_format").value_or("float");
  if (format != "float" && format != "base64") {
    throw UsageError("\"encoding_format\" must be float or base64");
  }
  EmbedOptions options{.dimensions = call.body.Count("dimensions"), .normalize = true};
  if (const auto prompt = call.body.Text("prompt_name")) options.prompt_name = *prompt;
  Job job{Embedding(served, options), TextOrIdItems(call.body.Require("input"), "input")};
  const auto has_ids = [](const Item& item) { return !item.ids.empty(); };
  if (!call.server.options.accepts_token_ids && std::ranges::any_of(job.items, has_ids)) {
    throw UsageError(
        "\"input\" holds token ids, which may be another model's. Send text: in LangChain, set "
        "check_embedding_ctx_length=False. If the ids are this model's, serve with "
        "--accept-token-ids");
  }
  job.finish = [&served, write = format == "base64" ? Base64 : Numbers](const Job& done) {
    size_t index = 0;
    const std::string data = List(done.items, [&](const Item& item) {
      return fmt::format(R"({{"object":"embedding","index":{},"embedding":{}}})", index++,
                         write(item.values));
    });
    return Reply{.body = fmt::format(R"({{"object":"list","data":{0},"model":"{1}",)"
                                     R"("usage":{{"prompt_tokens":{2},"total_tokens":{2}}}}})",
                                     data, served.alias(), done.Tokens())};
  };
  return job;
}

Outcome OpenAiModels(const Call& call) {
  Json data = Json::array();
  for (const Served& served : call.server.catalog.all()) {
    if (call.model_in_path && &served != &call.Choose(kAnything)) continue;
    data.push_back(Described(call, served));
  }
  return Reply{.body = Dump({{"object", "list"}, {"data", data}})};
}

Outcome OpenAiModel(const Call& call) {
  return Reply{.body = Dump(Described(call, call.Choose(kAnything)))};
}

}  // namespace ingot::serve
