#include "ingot/model.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"

namespace ingot::python {
namespace {

using Count = std::optional<size_t>;

// A tuple, unlike a list, keeps its strings alive while the GIL is released.
std::vector<std::string_view> TextsOf(const nb::tuple& texts) {
  std::vector<std::string_view> views(texts.size());
  for (size_t i = 0; i < views.size(); ++i) {
    if (nb::try_cast(texts[i], views[i])) continue;
    const bool is_text = nb::isinstance<nb::str>(texts[i]);
    throw InputError(ErrorKind::kData, i,
                     is_text ? "it holds a lone surrogate" : "it is not a str");
  }
  return views;
}

// Gives call(texts) or call(images), whichever the model takes, with the GIL released.
template <class Call>
auto OnTextsOrImages(const Model& model, const nb::tuple& inputs, const Call& call) {
  if (!model.info().takes_images()) {
    const auto texts = TextsOf(inputs);
    return WithoutGil([&] { return call(texts); });
  }
  std::vector<Image> images(inputs.size());
  for (size_t i = 0; i < images.size(); ++i) {
    if (nb::isinstance<nb::bytes>(inputs[i])) {
      const auto file = nb::borrow<nb::bytes>(inputs[i]);
      images[i] = std::as_bytes(std::span(file.c_str(), file.size()));
    } else if (!nb::try_cast(inputs[i], std::get<std::filesystem::path>(images[i]))) {
      throw InputError(ErrorKind::kData, i, "it is not a path, nor the bytes of an image file");
    }
  }
  return WithoutGil([&] { return call(images); });
}

// Each result becomes plain lists and dicts.
nb::dict Plain(const RankedDocument& document) {
  nb::dict result;
  result["index"] = document.index;
  result["score"] = document.score;
  return result;
}

nb::dict Plain(const ScoredLabel& label) {
  nb::dict result;
  if (!label.head.empty()) result["head"] = label.head;
  result["label"] = label.label;
  result["score"] = label.score;
  return result;
}

nb::dict Plain(const Entity& entity) {
  nb::dict result;
  result["label"] = entity.label;
  result["start"] = entity.start;
  result["end"] = entity.end;
  result["text"] = entity.text;
  result["score"] = entity.score;
  return result;
}

nb::dict Plain(const AnswerSpan& span) {
  nb::dict result;
  result["answer"] = span.answer;
  result["start"] = span.start;
  result["end"] = span.end;
  result["score"] = span.score;
  return result;
}

nb::dict Plain(const ScoredToken& token) {
  nb::dict result;
  result["token"] = token.token;
  result["id"] = token.id;
  result["score"] = token.score;
  return result;
}

nb::list Plain(const Classification& classification);
nb::list Plain(const FilledMasks& filled);

template <class T>
nb::list Plain(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) list.append(Plain(item));
  return list;
}

nb::list Plain(const Classification& classification) { return Plain(classification.labels); }
nb::list Plain(const FilledMasks& filled) { return Plain(filled.masks); }

// The results, and the indices of the texts that were cut.
template <class T>
auto WithTruncated(const std::vector<T>& results) {
  std::vector<size_t> truncated;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].truncated) continue;
    if constexpr (std::is_same_v<T, RankedDocument>) {
      truncated.push_back(results[i].index);
    } else {
      truncated.push_back(i);
    }
  }
  return std::pair(Plain(results), truncated);
}

LoadOptions OptionsOf(std::string task, std::string runtime, std::string revision,
                      std::string_view compute, size_t threads, bool profile) {
  LoadOptions options{std::move(task), std::move(runtime), std::move(revision), {}, threads,
                      profile};
  if (compute != "auto") options.compute = ParseCompute(compute);
  return options;
}

auto Embed(const Model& model, const nb::tuple& texts, std::optional<std::string> prompt_name,
           Count dimensions, std::optional<bool> normalize) {
  const EmbedOptions options{std::move(prompt_name), dimensions, normalize};
  const auto [result, owner] = Owned(OnTextsOrImages(
      model, texts, [&](const auto& inputs) { return model.Embed(inputs, options); }));
  std::vector<size_t> truncated;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (result->truncated[i]) truncated.push_back(i);
  }
  return std::pair(nb::ndarray<nb::numpy, float>(result->values.data(),
                                                 {texts.size(), result->dimensions}, owner),
                   truncated);
}

auto Rerank(const Model& model, const nb::bytes& query, const nb::tuple& documents, bool raw_scores,
            Count top_k) {
  const auto views = TextsOf(documents);
  const std::string_view text(query.c_str(), query.size());
  return WithTruncated(WithoutGil([&] { return model.Rerank(text, views, {raw_scores, top_k}); }));
}

auto Classify(const Model& model, const nb::tuple& texts, std::vector<std::string> labels,
              std::string hypothesis_template, bool multi_label, bool raw_scores, Count top_k) {
  const ClassifyOptions options{std::move(labels), std::move(hypothesis_template), multi_label,
                                raw_scores, top_k};
  return WithTruncated(OnTextsOrImages(
      model, texts, [&](const auto& inputs) { return model.Classify(inputs, options); }));
}

auto ClassifyPairs(const Model& model, const nb::tuple& firsts, const nb::tuple& seconds,
                   bool raw_scores, Count top_k) {
  std::vector<TextPair> pairs(std::min(firsts.size(), seconds.size()));
  std::ranges::transform(TextsOf(firsts), TextsOf(seconds), pairs.begin(),
                         [](auto first, auto second) { return TextPair{first, second}; });
  return WithTruncated(WithoutGil(
      [&] { return model.Classify(pairs, {.raw_scores = raw_scores, .top_k = top_k}); }));
}

nb::dict Details(const Model& model) {
  const ModelInfo& info = model.info();
  nb::dict details;
  details["labels"] = info.labels;
  details["width"] = info.width;
  details["dimensions"] = info.dimensions;
  details["prompts"] = info.prompts;
  details["similarity"] = info.similarity;
  return details;
}

EntityOptions EntityOptionsOf(std::string_view aggregation, Count stride, std::string_view offsets,
                              std::vector<std::string> categories,
                              std::optional<std::filesystem::path> calibration) {
  return {ParseAggregation(aggregation), stride, ParseOffsets(offsets), std::move(categories),
          std::move(calibration)};
}

auto Entities(const Model& model, const nb::tuple& texts, const EntityOptions& options) {
  const auto views = TextsOf(texts);
  return Plain(WithoutGil([&] { return model.Entities(views, options); }));
}

auto Redact(const Model& model, const nb::tuple& texts, const EntityOptions& entities,
            std::string_view placeholder) {
  const auto views = TextsOf(texts);
  const RedactOptions options{entities, ParsePlaceholder(placeholder)};
  return WithoutGil([&] { return model.Redact(views, options); });
}

auto Answer(const Model& model, const nb::tuple& questions, const nb::tuple& contexts,
            size_t max_answer_length, bool allow_no_answer, Count stride,
            std::string_view offsets) {
  const auto question_views = TextsOf(questions);
  const auto context_views = TextsOf(contexts);
  if (question_views.size() != context_views.size()) {
    throw Error(ErrorKind::kUsage, "there must be as many questions as contexts");
  }
  std::vector<Question> pairs(question_views.size());
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {question_views[i], context_views[i]};
  const AnswerOptions options{max_answer_length, allow_no_answer, stride, ParseOffsets(offsets)};
  return Plain(WithoutGil([&] { return model.Answer(pairs, options); }));
}

auto FillMask(const Model& model, const nb::tuple& texts, size_t top_k) {
  const auto views = TextsOf(texts);
  return WithTruncated(WithoutGil([&] { return model.FillMask(views, {top_k}); }));
}

auto Tokenize(const Model& model, const nb::tuple& texts) {
  const auto views = TextsOf(texts);
  return WithoutGil([&] { return model.Tokenize(views); });
}

}  // namespace

void BindModel(nb::module_& module) {
  nb::class_<LoadOptions>(module, "LoadOptions").def(nb::new_(&OptionsOf));
  module.def("load", [](const std::filesystem::path& name, const LoadOptions& options) {
    return WithoutGil([&] { return Model(name, options); });
  });
  module.def("download", [](const std::filesystem::path& name, const LoadOptions& options,
                            const std::filesystem::path& folder) {
    return WithoutGil([&] { return Download(name, options, folder).folder; });
  });
  const auto any = nb::arg().none();
  nb::class_<EntityOptions>(module, "EntityOptions")
      .def(nb::new_(&EntityOptionsOf), any, any, any, any, any);
  nb::class_<Model>(module, "Model")
      .def("info", [](const Model& model) { return model.info().ToJson(); })
      .def("embed", Embed, any, any, any, any)
      .def("rerank", Rerank, any, any, any, any)
      .def("classify", Classify, any, any, any, any, any, any)
      .def("classify_pairs", ClassifyPairs, any, any, any, any)
      .def("details", Details)
      .def("entities", Entities)
      .def("redact", Redact)
      .def("answer", Answer, any, any, any, any, any, any)
      .def("fill_mask", FillMask)
      .def("tokenize", Tokenize)
      .def("plan", &Model::PlanText)
      .def("profile", &Model::ProfileTable);
}

}  // namespace ingot::python
