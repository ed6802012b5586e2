// The routes of Text Embeddings Inference that run a model.

#include <numeric>
#include <ranges>

#include "base/json_text.h"
#include "serve/inputs.h"
#include "serve/operations.h"
#include "serve/routes.h"
#include "tasks/engine.h"

namespace ingot::serve {
namespace {

// Each gives a vector for every token, as text.
constexpr size_t kMostInputsByToken = 32;

EmbedOptions ReadingOf(const Fields& settings) {
  EmbedOptions options{.truncation_side = SideOf(settings)};
  if (const auto prompt = settings.Text("prompt_name")) options.prompt_name = *prompt;
  return options;
}

Item LabelInput(Element value) {
  const auto texts = value.is_array() ? As<std::vector<std::string_view>>(value, "inputs")
                                      : std::vector{As<std::string_view>(value, "inputs")};
  if (texts.empty() || texts[0].empty()) throw Refusal(400, "an input is empty");
  if (texts.size() > 2) {
    throw UsageError(R"(an input is one text or a pair; a batch is written [["a"], ["b"], ["c"]])");
  }
  return {
      .text = texts[0], .second = texts.size() == 2 ? texts[1] : "", .is_pair = texts.size() == 2};
}

Json ModelType(const Served& served) {
  if (served.Can(kEmbeds | kEmbedsImages)) {
    const std::string& pooling = served.model().state().recipe().pooling;
    return {{"embedding",
             {{"pooling",
               pooling.empty() ? Json() : Json(pooling == "lasttoken" ? "last_token" : pooling)}}}};
  }
  Json labels{{"id2label", Json::object()}, {"label2id", Json::object()}};
  for (size_t id = 0; const std::string& label : served.model().info().labels) {
    labels["id2label"][std::to_string(id)] = label;
    labels["label2id"][label] = id++;
  }
  return {{served.Can(kRanks) ? "reranker" : "classifier", labels}};
}

}  // namespace

Outcome Embed(const Call& call) {
  const Fields settings = SettingsOf(call);
  settings.RequireUsual<std::string_view>("encoding_format", "float");
  EmbedOptions options = ReadingOf(settings);
  options.dimensions = settings.Count("dimensions");
  options.normalize = settings.Flag("normalize", true);
  const auto finish = [](const Job& job) {
    return Reply{.body = List(job.items, [](const Item& item) { return Numbers(item.values); })};
  };
  return Job{Embedding(call.Choose(kEmbeds), options),
             TextOrIdItems(call.body.Require("inputs"), "inputs"), finish,
             settings.Flag("truncate", true)};
}

Outcome EmbedAll(const Call& call) {
  const auto rows = [](const Item& item) {
    const size_t width = item.values.size() / item.tokens;
    return List(std::views::iota(size_t{0}, item.tokens), [&](size_t token) {
      return Numbers(std::span(item.values).subspan(token * width, width));
    });
  };
  return Job{TokenEmbedding(call.Choose(kEmbeds), ReadingOf(call.body)),
             TextItems(call.body.Require("inputs"), "inputs", kMostInputsByToken),
             [rows](const Job& job) { return Reply{.body = List(job.items, rows)}; },
             call.body.Flag("truncate", true)};
}

Outcome Similarity(const Call& call) {
  const Fields settings = SettingsOf(call);
  const Fields inputs(call.body.Require("inputs"), "\"inputs\"");
  EmbedOptions options = ReadingOf(settings);
  options.normalize = true;
  Job job{Embedding(call.Choose(kEmbeds), options),
          TextItems(inputs.Require("sentences"), "sentences")};
  job.items.push_back(TextItems(inputs.Require("source_sentence"), "source_sentence", 1)[0]);
  job.may_truncate = settings.Flag("truncate", true);
  job.finish = [](const Job& done) {
    const std::vector<float>& source = done.items.back().values;
    std::vector<float> cosines;
    for (const Item& item : std::span(done.items).first(done.items.size() - 1)) {
      cosines.push_back(static_cast<float>(
          std::inner_product(source.begin(), source.end(), item.values.begin(), 0.0)));
    }
    return Reply{.body = Numbers(cosines)};
  };
  return job;
}

Outcome PredictLabels(const Call& call) {
  const Served& served = call.Choose(kClassifies | kRanks);
  const bool is_raw = call.body.Flag("raw_scores");
  // A cross-encoder may declare no activation, but this route promises one.
  const bool needs_sigmoid = !is_raw && !served.Can(kClassifies);
  Job job{Classifying(
      served, {.raw_scores = is_raw || needs_sigmoid, .truncation_side = SideOf(call.body)})};
  const Element inputs = call.body.Require("inputs");
  const bool is_batch = inputs.is_array() && inputs.at(0).is_array();
  for (const Element input : is_batch ? OneOrMany(inputs, "inputs") : std::vector{inputs}) {
    job.items.push_back(LabelInput(input));
  }
  job.may_truncate = call.body.Flag("truncate", true);
  job.finish = [is_batch, needs_sigmoid](const Job& done) {
    const auto write = [&](const Item& item) {
      return LabelsJson(needs_sigmoid ? Activated(item.labels, Scoring::kSigmoid) : item.labels);
    };
    return Reply{.body = is_batch ? List(done.items, write) : write(done.items[0])};
  };
  return job;
}

Outcome Info(const Call& call) {
  const Served& served = call.Choose(kHasTask);
  const ModelInfo& info = served.model().info();
  return Reply{.body = Dump({{"model_id", served.name()},
                             {"model_sha", info.revision ? Json(*info.revision) : Json()},
                             {"model_dtype",
                              info.compute == Compute::kFp32 ? "float32" : Name(info.compute)},
                             {"served_model_name", served.alias()},
                             {"model_type", ModelType(served)},
                             {"max_concurrent_requests", call.server.options.max_queue},
                             {"max_input_length", info.max_tokens},
                             {"max_batch_tokens", kMostInputs * info.max_tokens},
                             {"max_batch_requests", nullptr},
                             {"max_client_batch_size", kMostInputs},
                             {"auto_truncate", true},
                             {"tokenization_workers", info.threads},
                             {"version", INGOT_VERSION},
                             {"sha", nullptr},
                             {"docker_label", nullptr}})};
}

}  // namespace ingot::serve
