#include "serve/operations.h"

#include <fmt/ranges.h>
#include <fmt/std.h>

#include "ingot/redactor.h"
#include "tasks/engine.h"
#include "tasks/method.h"

namespace ingot::serve {
namespace {

// A small convolutional network does about this many tokens' work on an image.
constexpr size_t kRowsPerImage = 112;

// `options` are all that the results depend on.
template <class... Options>
Operation Start(const Served& served, std::string_view name, const Options&... options) {
  const Model& model = served.model();
  return {.key = fmt::format("{}", std::tie(served.alias(), name, options...)),
          .most_rows = served.Can(kTags | kAnswers) ? SIZE_MAX : model.info().max_tokens,
          .least_rows = served.Can(kReadsImages) ? kRowsPerImage : 1,
          .wants_many_rows = model.state().plan().wants_many_rows(),
          .embeds = served.Can(kEmbeds | kEmbedsImages)};
}

int Number(std::optional<Side> side) { return side ? static_cast<int>(*side) : -1; }

template <class Make>
auto Gather(Items items, const Make& make) {
  std::vector<decltype(make(*items[0]))> inputs;
  inputs.reserve(items.size());
  for (const Item* item : items) inputs.push_back(make(*item));
  return inputs;
}

std::string_view TextOf(const Item& item) { return item.text; }
std::string_view SecondOf(const Item& item) { return item.second; }
Image ImageOf(const Item& item) { return std::as_bytes(std::span(item.text)); }

// Calls `work` on each run of items of one kind, since a model takes one kind at a time.
void ForEachKind(Items items, const auto& kind, const auto& work) {
  ForEachRun(
      items, [&](const Item* item) { return kind(*item); },
      [&](size_t first, size_t count) { work(items.subspan(first, count), kind(*items[first])); });
}

TextPair PairOf(const Model& model, Item& item, size_t most_second_tokens) {
  if (most_second_tokens >= model.info().max_tokens) return {item.text, item.second};
  const Tokens tokens = model.state().tokenizer().Split(
      item.second, {.offsets = true, .most_tokens = most_second_tokens + 1});
  item.truncated = tokens.ids.size() > most_second_tokens;
  if (!item.truncated) return {item.text, item.second};
  return {item.text, item.second.substr(0, tokens.offsets[most_second_tokens - 1].end)};
}

}  // namespace

Operation Running(const Served& served, RequestKeywords given) {
  const Model& model = served.model();
  const TaskMethod& method = MethodOf(model.state().recipe().task);
  TaskCall call = method.prepare(model, given);
  Operation operation = Start(served, "run", given.taken());
  operation.run = [&model, &method, call = std::move(call)](Items items) {
    auto results = model.info().takes_images() ? call({.images = Gather(items, ImageOf)})
                   : method.reads_pairs() ? call({Gather(items, TextOf), Gather(items, SecondOf)})
                                          : call({Gather(items, TextOf)});
    for (auto& [input, value, truncated] : results) {
      items[input]->result = std::move(value);
      items[input]->truncated = truncated;
    }
  };
  return operation;
}

Operation Embedding(const Served& served, const EmbedOptions& options) {
  Operation operation = Start(served, "embed", options.prompt_name, options.dimensions,
                              options.normalize, Number(options.truncation_side));
  operation.run = [&model = served.model(), options](Items all) {
    const auto has_ids = [](const Item& item) { return !item.ids.empty(); };
    ForEachKind(all, has_ids, [&](Items items, bool are_ids) {
      const Embeddings result =
          are_ids ? model.Embed(Gather(items, [](const Item& item) { return item.ids; }), options)
                  : model.Embed(Gather(items, TextOf), options);
      for (size_t i = 0; i < items.size(); ++i) {
        const auto row = std::span(result.values).subspan(i * result.dimensions, result.dimensions);
        items[i]->values.assign(row.begin(), row.end());
        items[i]->truncated = result.truncated[i];
        items[i]->tokens = result.tokens[i];
      }
    });
  };
  return operation;
}

Operation TokenEmbedding(const Served& served, const EmbedOptions& options) {
  Operation operation =
      Start(served, "tokens", options.prompt_name, Number(options.truncation_side));
  operation.run = [&served, options](Items items) {
    auto results = served.TokenModel().EmbedTokens(Gather(items, TextOf), options);
    for (size_t i = 0; i < items.size(); ++i) {
      items[i]->values = std::move(results[i].values);
      items[i]->truncated = results[i].truncated[0];
      items[i]->tokens = results[i].tokens[0];
    }
  };
  return operation;
}

Operation Classifying(const Served& served, const ClassifyOptions& options,
                      size_t most_second_tokens) {
  Operation operation =
      Start(served, "classify", options.labels, options.hypothesis_template, options.multi_label,
            options.raw_scores, options.top_k, Number(options.truncation_side), most_second_tokens);
  operation.repeats = std::max<size_t>(options.labels.size(), 1);
  operation.run = [&model = served.model(), options, most_second_tokens](Items all) {
    ForEachKind(all, std::mem_fn(&Item::is_pair), [&](Items items, bool are_pairs) {
      std::vector<TextPair> pairs;
      if (are_pairs) {
        for (Item* item : items) pairs.push_back(PairOf(model, *item, most_second_tokens));
      }
      auto results = are_pairs                     ? model.Classify(pairs, options)
                     : model.info().takes_images() ? model.Classify(Gather(items, ImageOf), options)
                                                   : model.Classify(Gather(items, TextOf), options);
      for (size_t i = 0; i < items.size(); ++i) {
        items[i]->labels = std::move(results[i].labels);
        items[i]->truncated |= results[i].truncated;
        items[i]->tokens = results[i].tokens;
      }
    });
  };
  return operation;
}

Operation Redacting(const Served& served) {
  Operation operation = Start(served, "redact");
  operation.run = [&model = served.model()](Items items) {
    Redactor redactor(model, {{.offsets = Offsets::kBytes}}, [&](const RedactedPart& part) {
      std::ranges::copy(part.entities, std::back_inserter(items[part.index]->entities));
    });
    for (Item* item : items) {
      item->entities.clear();  // A batch that fails runs again.
      redactor.Append(item->text);
      redactor.EndText();
    }
    redactor.Flush();
  };
  return operation;
}

Operation Answering(const Served& served, size_t top_k, const AnswerOptions& options,
                    size_t most_question_tokens) {
  Operation operation =
      Start(served, "answer", top_k, options.max_answer_length, options.allow_no_answer,
            options.stride, static_cast<int>(options.offsets));
  operation.run = [&model = served.model(), top_k, options, most_question_tokens](Items items) {
    const Tokenizer& tokenizer = model.state().tokenizer();
    model.state().ForEachInput(0, items.size(), [&](size_t i) {
      if (tokenizer.Split(items[i]->text, {.most_tokens = most_question_tokens + 1}).ids.size() >
          most_question_tokens)
        throw UsageError("a question has at most {} tokens", most_question_tokens);
    });
    const auto question = [](const Item& item) { return Question{item.text, item.second}; };
    auto results = model.Answers(Gather(items, question), top_k, options);
    for (size_t i = 0; i < items.size(); ++i) items[i]->answers = std::move(results[i]);
  };
  return operation;
}

Operation MaskFilling(const Served& served, const FillMaskOptions& options) {
  Operation operation = Start(served, "fill", options.top_k);
  operation.run = [&model = served.model(), options](Items items) {
    auto results = model.FillMask(Gather(items, TextOf), options);
    for (size_t i = 0; i < items.size(); ++i) {
      items[i]->truncated = results[i].truncated;
      items[i]->masks = std::move(results[i]);
    }
  };
  return operation;
}

}  // namespace ingot::serve
