// The edge API: one text a request, answered with what ran it and how long that took.

#include <absl/strings/str_split.h>

#include "base/json_text.h"
#include "serve/inputs.h"
#include "serve/operations.h"
#include "serve/results.h"
#include "serve/routes.h"
#include "serve/scheduler.h"
#include "tasks/characters.h"
#include "tasks/document.h"

namespace ingot::serve {
namespace {

Json Metadata(const Served& served) {
  const ModelInfo& info = served.model().info();
  Json json{{"model_name", served.name()},
            {"tokenizer_name", served.name()},
            {"pipeline_task", info.task},
            {"hf_runtime", info.runtime},
            {"runtime", info.runtime == "pt" ? "transformers" : "onnxruntime"},
            {"model_commit", info.revision ? Json(*info.revision) : Json()},
            {"fallback", info.fallback ? Json(*info.fallback) : Json()},
            {"compute", Name(info.compute)},
            {"isa", info.isa}};
  if (!served.revision().empty()) json["model_revision"] = served.revision();
  for (const auto& [key, value] : info.identity) {
    json["model"][key] = value;
    if (key == "model_version") json[key] = value;
  }
  if (!info.identity.empty()) json["model"]["runtime"] = info.runtime;
  return json;
}

Json ServingTimings(const Served& served, const Timings& timings) {
  Json json{{"model_pipeline_elapsed_s", timings.computing},
            {"queue_s", timings.queued},
            {"active_payloads", timings.active_jobs},
            {"batch_size", timings.batch_size}};
  if (served.model().info().runtime == "pt") return json;
  json.update({{"onnx_items", timings.batch_size},
               {"onnx_tokenize_s", timings.tokenizing},
               {"onnx_prepare_inputs_s", timings.gathering},
               {"onnx_session_run_s", timings.running},
               {"onnx_decode_s", std::max(0.0, timings.computing - timings.gathering -
                                                   timings.tokenizing - timings.running)},
               {"onnx_single_total_s", timings.computing / static_cast<double>(timings.batch_size)},
               {"onnx_pipeline_total_s", timings.computing}});
  return json;
}

// As members of an object.
std::string Findings(const Item& item, Offsets unit) {
  OffsetCounter offsets(item.text, unit);
  std::vector<std::string_view> groups;
  std::string redacted;
  std::string censored;
  size_t copied = 0;
  const auto copy_until = [&](size_t byte) {
    for (std::string* text : {&redacted, &censored})
      *text += item.text.substr(copied, byte - copied);
  };
  const std::string findings = List(item.entities, [&](const Entity& entity) {
    if (std::ranges::count(groups, entity.label) == 0) groups.push_back(entity.label);
    std::string placeholder = PlaceholderFor(entity.label, Placeholder::kTyped);
    placeholder.front() = '[';
    placeholder.back() = ']';
    copy_until(entity.start);
    copied = entity.end;
    redacted += placeholder;
    censored += PlaceholderFor(entity.label, Placeholder::kMask);
    const size_t start = offsets.At(entity.start);
    return fmt::format(
        R"({{"entity_group":{0},"entity":{0},"score":{1},"word":{2},"start":{3},"end":{4}}})",
        Quoted(entity.label), entity.score, Quoted(entity.text), start, offsets.At(entity.end));
  });
  copy_until(item.text.size());
  return fmt::format(R"("findings":{},"findings_count":{},"detected_entity_groups":{},)"
                     R"("redacted_text":{},"censored_text":{})",
                     findings, item.entities.size(), List(groups, Quoted), Quoted(redacted),
                     Quoted(censored));
}

}  // namespace

Outcome EdgePredict(const Call& call) {
  const Served& served = call.Choose(kClassifies | kTags);
  const auto text = call.body.Require<std::string_view>("text");
  if (const ByteRange kept = Trimmed(text, {0, static_cast<uint32_t>(text.size())});
      kept.start >= kept.end) {
    throw UsageError("\"text\" is blank");
  }
  const auto metadata = call.body.Find("metadata");
  if (metadata && !metadata->is_object()) throw UsageError("\"metadata\" must be a JSON object");
  Job job{served.Can(kTags) ? Redacting(served) : Classifying(served, {}), {{.text = text}}};
  job.finish = [&call, &served, metadata, unit = OffsetsOf(call.body)](const Job& done) {
    const Item& item = done.items[0];
    Json json{{"status", "completed"},
              {"request_id", call.id()},
              {"text", item.text},
              {"truncated", item.truncated}};
    json.update(Metadata(served));
    json["serving_timings"] = ServingTimings(served, done.timings);
    const std::string result =
        served.Can(kTags) ? Findings(item, unit) : R"("classification":)" + LabelsJson(item.labels);
    return Reply{
        .body = WithMembers(Dump(json),
                            fmt::format(R"("metadata":{},{})",
                                        metadata ? simdjson::minify(*metadata) : "{}", result))};
  };
  return job;
}

Outcome EdgeStatus(const Call& call) {
  Json models = Json::array();
  for (const Served& served : call.server.catalog.all()) {
    if (call.model_in_path && &served != &call.Choose(kAnything)) continue;
    Json& model = models.emplace_back(Json{{"alias", served.alias()},
                                           {"model_name", served.name()},
                                           {"pipeline_task", served.task()}});
    if (served.Can(kHasTask)) model.update(Metadata(served));
  }
  const std::chrono::duration<double> uptime = std::chrono::system_clock::now() - call.server.start;
  return Reply{.body = Dump({{"status", "ready"},
                             {"version", INGOT_VERSION},
                             {"uptime_s", uptime.count()},
                             {"active_payloads", call.server.scheduler.jobs()},
                             {"models", models}})};
}

Outcome EdgeRequestStatus(const Call& call) {
  for (const std::string_view part : absl::StrSplit(call.request.query, '&')) {
    const std::pair<std::string_view, std::string> named = absl::StrSplit(part, '=');
    if (named.first != "request_id") continue;
    std::optional<std::string> json = call.server.results.Find(named.second);
    if (!json) throw Refusal(404, "no result has that request_id; it may have expired");
    return Reply{.body = *std::move(json), .headers = {{"cache-control", "no-store"}}};
  }
  throw UsageError("give the id, as in /request_status?request_id=ID");
}

}  // namespace ingot::serve
