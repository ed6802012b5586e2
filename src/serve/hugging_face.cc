// The tasks of Hugging Face's InferenceClient.

#include <absl/strings/escaping.h>

#include <algorithm>

#include "base/json_text.h"
#include "serve/inputs.h"
#include "serve/operations.h"
#include "serve/routes.h"
#include "tasks/engine.h"
#include "tasks/method.h"

namespace ingot::serve {
namespace {

constexpr size_t kMostLabels = 1000;
constexpr size_t kUsualTopK = 5;

// A list of inputs gives a list of results, and one input gives its own.
auto EachInput(const Call& call, std::function<std::string(const Item&)> write) {
  const auto inputs = call.body.Find("inputs");
  return [write = std::move(write), is_list = inputs && inputs->is_array()](const Job& job) {
    return Reply{.body = is_list ? List(job.items, write) : write(job.items[0])};
  };
}

// The body itself, or base64 in "inputs". A string is never taken for a URL or a path.
std::vector<Item> ImageItems(const Call& call) {
  if (!call.body.Has("inputs") && !call.bytes.empty()) return {{.text = call.bytes}};
  std::vector<Item> items = TextItems(call.body.Require("inputs"), "inputs");
  for (Item& item : items) {
    if (item.text.starts_with("data:")) item.text.remove_prefix(item.text.find(',') + 1);
    std::string& bytes = call.decoded.emplace_back();
    if (!absl::Base64Unescape(item.text, &bytes)) {
      throw UsageError(
          "an image must be the body, or base64 in \"inputs\"; the server fetches nothing");
    }
    item.text = bytes;
  }
  return items;
}

// As the model's task takes them. A pair is an object with the names of its two texts.
std::vector<Item> ItemsFor(const Call& call, const Served& served) {
  if (served.Can(kReadsImages)) return ImageItems(call);
  const TaskMethod& method = MethodOf(served.model().state().recipe().task);
  if (!method.reads_pairs()) return TextItems(call.body.Require("inputs"), "inputs");
  std::vector<Item> items;
  for (const Element input : OneOrMany(call.body.Require("inputs"), "inputs")) {
    const Fields pair(input, "an input");
    items.push_back({pair.Require<std::string_view>(method.input),
                     pair.Require<std::string_view>(method.second_input)});
  }
  return items;
}

Job TaskJob(const Call& call, const Served& served, Operation operation,
            std::function<std::string(const Item&)> write) {
  return {std::move(operation), ItemsFor(call, served), EachInput(call, std::move(write)),
          SettingsOf(call).Flag("truncate", true)};
}

// For a task that no API has a form for. Its settings and its result are Python's.
Job PlainTask(const Call& call, const Served& served, const Fields& settings) {
  return TaskJob(call, served, Running(served, RequestKeywords(settings)),
                 [](const Item& item) { return item.result.ToJson(); });
}

// Windows that advance by one token would multiply a request's work by their length.
void RequireModestStride(const Fields& settings, std::string_view name, size_t window) {
  if (settings.Find<size_t>(name) > window / 2)
    throw UsageError("\"{}\" must be at most {}", name, window / 2);
}

Job Labels(const Call& call, const Served& served, const Fields& settings) {
  const bool is_image = served.Can(kReadsImages);
  const auto function = settings.Text("function_to_apply");
  const Scoring scoring = ParseScoring(function.value_or("none"));
  const size_t count = settings.Count("top_k").value_or(is_image ? kUsualTopK : SIZE_MAX);
  ClassifyOptions options{.raw_scores = function.has_value(), .truncation_side = SideOf(settings)};
  if (!function) options.top_k = count;
  const auto write = [scoring, count](const Item& item) {
    std::vector<ScoredLabel> kept;
    for (const ScoredLabel& label : Activated(item.labels, scoring)) {
      if (kept.size() < count || kept[kept.size() - count].head != label.head)
        kept.push_back(label);
    }
    return LabelsJson(kept);
  };
  if (is_image) return TaskJob(call, served, Classifying(served, options), write);
  Job job{Classifying(served, options)};
  job.may_truncate = settings.Flag("truncate", true);
  for (const Element input : OneOrMany(call.body.Require("inputs"), "inputs")) {
    const Fields pair = input.is_object() ? Fields(input, "an input") : Fields();
    const auto second = pair.Text("text_pair");
    job.items.push_back(
        {.text = As<std::string_view>(input.is_object() ? pair.Require("text") : input, "inputs"),
         .second = second.value_or(""),
         .is_pair = second.has_value()});
  }
  job.finish = [write](const Job& done) { return Reply{.body = List(done.items, write)}; };
  return job;
}

Job ZeroShot(const Call& call, const Served& served, const Fields& settings) {
  // Every label is put into the template, and then paired with every input.
  constexpr size_t kMostPhraseBytes = 1000;
  constexpr size_t kMostPairs = 16384;
  const auto phrase = [&](std::string_view text) {
    if (text.size() <= kMostPhraseBytes) return std::string(text);
    throw UsageError("a label or a template has at most {} bytes", kMostPhraseBytes);
  };
  ClassifyOptions options{.multi_label = settings.Flag("multi_label"),
                          .truncation_side = SideOf(settings)};
  for (const Item& label :
       TextItems(settings.Require("candidate_labels"), "candidate_labels", kMostLabels)) {
    options.labels.push_back(phrase(label.text));
  }
  if (const auto sentence = settings.Text("hypothesis_template")) {
    options.hypothesis_template = phrase(*sentence);
  }
  Job job = TaskJob(call, served, Classifying(served, options),
                    [](const Item& item) { return LabelsJson(item.labels); });
  if (job.items.size() * options.labels.size() > kMostPairs) {
    throw UsageError("inputs times labels must be at most {}", kMostPairs);
  }
  return job;
}

Job Entities(const Call& call, const Served& served, const Fields& settings) {
  const std::string_view aggregation = settings.Text("aggregation_strategy").value_or("auto");
  const bool is_by_token = ParseAggregation(aggregation) == Aggregation::kNone;
  RequireModestStride(settings, "stride", served.model().info().max_tokens);
  using Names = std::vector<std::string_view>;
  const Names ignored = settings.Find<Names>("ignore_labels").value_or(Names{"O"});
  if (!is_by_token && std::ranges::count(ignored, "O") == 0) {
    throw UsageError(R"("ignore_labels" must hold "O", unless "aggregation_strategy" is none)");
  }
  const auto write = [is_by_token](const Plain& entity) {
    return fmt::format(R"({{"{}":{},"score":{},"word":{},"start":{},"end":{}}})",
                       is_by_token ? "entity" : "entity_group",
                       Quoted(entity.Member<std::string>("label")), entity.Member<float>("score"),
                       Quoted(entity.Member<std::string>("text")), entity.Member<size_t>("start"),
                       entity.Member<size_t>("end"));
  };
  const RequestKeywords given(settings, {{"aggregation", "aggregation_strategy"}});
  return TaskJob(call, served, Running(served, given), [ignored, write](const Item& item) {
    std::vector<std::reference_wrapper<const Plain>> kept;
    for (const Plain& entity : item.result.As<PlainList>()) {
      if (std::ranges::count(ignored, entity.Member<std::string>("label")) == 0)
        kept.emplace_back(entity);
    }
    return List(kept, write);
  });
}

Job Answers(const Call& call, const Served& served, const Fields& settings) {
  constexpr size_t kMostAnswers = 100;
  constexpr size_t kAnswerWindow = 384;
  const size_t count = settings.Count("top_k").value_or(1);
  if (count > kMostAnswers) throw UsageError("\"top_k\" must be at most {}", kMostAnswers);
  settings.RequireUsual("max_seq_len", kAnswerWindow);
  const size_t window = std::min(kAnswerWindow, served.model().info().max_tokens);
  RequireModestStride(settings, "doc_stride", window);
  settings.RequireUsual<size_t>("max_question_len", 64);
  settings.RequireUsual("align_to_words", true);
  RequestKeywords given(settings, {{"max_answer_length", "max_answer_len"},
                                   {"allow_no_answer", "handle_impossible_answer"},
                                   {"stride", "doc_stride"}});
  // A long question shortens the windows' advance as a stride does.
  const Operation operation = Answering(served, count, Taken<AnswerOptions>(given), window / 3);
  const auto write = [](const AnswerSpan& span) {
    return fmt::format(R"({{"answer":{},"score":{},"start":{},"end":{}}})", Quoted(span.answer),
                       span.score, span.start, span.end);
  };
  return TaskJob(call, served, operation, [write, count](const Item& item) {
    return count == 1 ? write(item.answers[0]) : List(item.answers, write);
  });
}

// A word that is no token stands for its first piece, as in transformers.
std::vector<int64_t> TargetIds(const Tokenizer& tokenizer, const Fields& settings) {
  std::vector<int64_t> ids;
  if (!settings.Has("targets")) return ids;
  for (const Item& target : TextItems(settings.Require("targets"), "targets", kMostLabels)) {
    const std::vector<int32_t> pieces = tokenizer.Split(target.text, {.most_tokens = 1}).ids;
    if (pieces.empty()) throw UsageError("one of \"targets\" has no tokens");
    ids.push_back(tokenizer.IdOf(target.text).value_or(pieces[0]));
  }
  return ids;
}

Job Masks(const Call& call, const Served& served, const Fields& settings) {
  const Engine& engine = served.model().state();
  const std::vector<int64_t> targets = TargetIds(engine.tokenizer(), settings);
  const size_t count = settings.Count("top_k").value_or(kUsualTopK);
  if (count > kMostLabels) throw UsageError("\"top_k\" must be at most {}", kMostLabels);
  const auto write = [&engine, targets, count](const Item& item) {
    const Tokenizer& tokenizer = engine.tokenizer();
    std::vector<int64_t> ids = tokenizer.Encode(item.text, engine.recipe().most_tokens).ids;
    auto mask = ids.begin();
    const auto write_mask = [&](std::vector<ScoredToken> tokens) {
      std::erase_if(tokens, [&](const ScoredToken& token) {
        return !targets.empty() && std::ranges::count(targets, token.id) == 0;
      });
      tokens.resize(std::min(tokens.size(), count));
      mask = std::find(mask, ids.end(), engine.recipe().mask_id);
      std::string json = List(tokens, [&](const ScoredToken& token) {
        if (tokenizer.HasToken(token.id)) *mask = token.id;
        return fmt::format(R"({{"score":{},"token":{},"token_str":{},"sequence":{}}})", token.score,
                           token.id, Quoted(token.token),
                           Quoted(tokenizer.Decode(ids, item.masks.masks.size() == 1)));
      });
      *mask++ = engine.recipe().mask_id;
      return json;
    };
    const auto& masks = item.masks.masks;
    return masks.size() == 1 ? write_mask(masks[0]) : List(masks, write_mask);
  };
  Job job = TaskJob(call, served, MaskFilling(served, {targets.empty() ? count : SIZE_MAX}), write);
  // Each mask holds its candidates, and with targets those are the whole vocabulary.
  const size_t most_masks = targets.empty() ? 16 * kMostLabels / count : 8;
  size_t masks = 0;
  for (const Item& item : job.items) {
    const std::string& token = engine.recipe().mask_token;
    for (size_t at = 0; (at = item.text.find(token, at)) != std::string::npos; ++at) ++masks;
  }
  if (masks > most_masks)
    throw UsageError("with these settings, the limit is {} masks", most_masks);
  return job;
}

unsigned AbilitiesFor(const Call& call, const Fields& settings) {
  if (!call.bytes.empty()) return kReadsImages;
  if (settings.Has("candidate_labels")) return kClassifies;
  const Element inputs = call.body.Require("inputs");
  if (!inputs.is_object()) return kHasTask;
  const bool asks = Fields(inputs, "\"inputs\"").Has("question");
  return (asks ? kAnswers : kClassifies | kRanks) | kDoesOtherTask;
}

}  // namespace

Outcome AnyTask(const Call& call) {
  if (call.body.Has("query")) return RerankTexts(call);
  if (const auto inputs = call.body.Find("inputs");
      inputs && inputs->is_object() && call.body.Object("inputs").Has("source_sentence")) {
    return Similarity(call);
  }
  const Fields settings = SettingsOf(call);
  const Served& served = call.Choose(AbilitiesFor(call, settings));
  if (served.Can(kEmbeds)) return Embed(call);
  if (served.Can(kTags)) return Entities(call, served, settings);
  if (served.Can(kAnswers)) return Answers(call, served, settings);
  if (served.Can(kFillsMasks)) return Masks(call, served, settings);
  if (served.Can(kClassifies | kRanks | kClassifiesImages))
    return (settings.Has("candidate_labels") ? ZeroShot : Labels)(call, served, settings);
  return PlainTask(call, served, settings);
}

}  // namespace ingot::serve
