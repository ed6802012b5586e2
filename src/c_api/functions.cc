// The functions of ingot/ingot.h.

#include <absl/functional/overload.h>

#include <deque>

#include "c_api/objects.h"
#include "graph/tensors.h"
#include "ingot/session.h"
#include "tasks/json_keywords.h"
#include "tasks/method.h"
#include "tasks/task.h"

struct ingot_model {
  const ingot::Model* model;
  const char* info;
};

struct ingot_session {
  const ingot::Session* session;
};

namespace ingot::c {
namespace {

constexpr Keywords::Customs kCustoms{.offsets = Offsets::kBytes, .takes_paths = true};

std::string_view JsonOf(const char* options) { return options != nullptr ? options : "{}"; }

void TakeKeywords(Keywords& given, LoadOptions& options) {
  given.Take("task", options.task);
  given.Take("runtime", options.runtime);
  given.Take("revision", options.revision);
  given.Take("compute", options.compute, [](const std::string& name) {
    return name == "auto" ? std::nullopt : std::optional(ParseCompute(name));
  });
  given.Take("threads", options.threads);
}

void TakeKeywords(Keywords& given, SessionOptions& options) {
  given.Take("compute", options.compute, ParseCompute);
  given.Take("threads", options.threads);
}

template <class Options>
Options Parsed(const char* json) {
  JsonKeywords given(JsonOf(json), kCustoms);
  Options options;
  TakeKeywords(given, options);
  given.RefuseOthers();
  return options;
}

std::string_view ViewOf(ingot_text text) {
  if (text.data == nullptr && text.size > 0) throw UsageError("a text is NULL");
  return {text.data, text.size};
}

std::vector<std::string_view> ViewsOf(const ingot_text* texts, size_t count) {
  if (texts == nullptr && count > 0) throw UsageError("the inputs are NULL");
  std::vector<std::string_view> views(count);
  std::transform(texts, texts + count, views.begin(), ViewOf);
  return views;
}

// Gives call(texts) or call(images), whichever the model takes.
auto OnInputs(const Model& model, const ingot_text* inputs, size_t count, const auto& call) {
  const std::vector<std::string_view> views = ViewsOf(inputs, count);
  if (!model.info().takes_images()) return call(views);
  std::vector<Image> images;
  for (const std::string_view file : views) images.emplace_back(std::as_bytes(std::span(file)));
  return call(images);
}

class Items {
 public:
  ingot_item& Add(size_t input, float score, std::string label = {}, std::string text = {}) {
    const char* name = kept_->strings.emplace_back(std::move(label)).c_str();
    const std::string& held = kept_->strings.emplace_back(std::move(text));
    return kept_->items.emplace_back(input, score, name, ingot_text{held.c_str(), held.size()});
  }
  void AddSpan(size_t input, float score, std::string label, std::string text, size_t start,
               size_t end) {
    ingot_item& item = Add(input, score, std::move(label), std::move(text));
    item.start = start;
    item.end = end;
  }
  const ingot_items* Published() const {
    return Publish(ingot_items{kept_->items.size(), kept_->items.data()}, kept_);
  }

 private:
  struct Kept {
    std::deque<std::string> strings;
    std::vector<ingot_item> items;
  };
  std::shared_ptr<Kept> kept_ = std::make_shared<Kept>();
};

const ingot_tensors* Published(std::vector<std::pair<std::string, Tensor>> named) {
  const auto kept = std::make_shared<std::pair<decltype(named), std::vector<ingot_tensor>>>();
  for (const auto& [name, tensor] : kept->first = std::move(named)) {
    if (!IsNumeric(tensor.dtype()))
      throw DataError("the output {:?} is a {}, which C is not given", name, Name(tensor.dtype()));
    kept->second.push_back({name.c_str(), static_cast<int>(tensor.dtype()), tensor.shape().size(),
                            tensor.shape().data(), tensor.bytes().data()});
  }
  return Publish(ingot_tensors{kept->second.size(), kept->second.data()}, kept);
}

Tensor TensorOf(const ingot_tensor& given) {
  const DType dtype = DTypeNumbered(given.dtype);
  if (given.name == nullptr || (given.shape == nullptr && given.rank > 0) || !IsNumeric(dtype))
    throw UsageError("a tensor needs a name, a shape and a type of numbers");
  const std::vector shape(given.shape, given.shape + given.rank);
  const size_t bytes = CheckedByteSize(dtype, shape);
  if (given.data == nullptr && bytes > 0) throw UsageError("the data of {:?} is NULL", given.name);
  return {dtype, shape, {static_cast<const std::byte*>(given.data), bytes}, nullptr};
}

}  // namespace
}  // namespace ingot::c

using namespace ingot;
using namespace ingot::c;

const ingot_error* ingot_load(const char* name, const char* options, const ingot_model** model) {
  return Guarded({name, model}, [&] {
    const Model loaded(name, Parsed<LoadOptions>(options));
    const auto kept =
        std::make_shared<std::pair<Model, std::string>>(loaded, loaded.info().ToJson());
    *model = Publish(ingot_model{&kept->first, kept->second.c_str()}, kept);
  });
}

const char* ingot_info(const ingot_model* model) {
  return model != nullptr ? model->info : nullptr;
}

const ingot_error* ingot_run(const ingot_model* model, const ingot_text* inputs,
                             const ingot_text* seconds, size_t count, const char* options,
                             const ingot_items** result) {
  return Guarded({model, result}, [&] {
    const Model& loaded = *model->model;
    const TaskCall call =
        Prepare(loaded, MethodOf(ParseTask(loaded.info().task)), JsonOf(options), kCustoms);
    const auto second_views = ViewsOf(seconds, seconds != nullptr ? count : 0);
    const auto found =
        OnInputs(loaded, inputs, count,
                 absl::Overload{[&](Texts texts) { return call({texts, second_views}); },
                                [&](Images images) { return call({{}, second_views, images}); }});
    Items items;
    for (const auto& [input, value, truncated] : found)
      items.Add(input, 0, {}, value.ToJson()).truncated = truncated ? 1 : 0;
    *result = items.Published();
  });
}

const ingot_error* ingot_embed(const ingot_model* model, const ingot_text* inputs, size_t count,
                               const char* options, const ingot_embeddings** result) {
  return Guarded({model, result}, [&] {
    const auto kept = std::make_shared<std::pair<Embeddings, std::vector<unsigned char>>>();
    auto& [vectors, truncated] = *kept;
    vectors = OnInputs(*model->model, inputs, count, [&](const auto& given) {
      return model->model->Embed(given, Parsed<EmbedOptions>(options));
    });
    truncated.assign(vectors.truncated.begin(), vectors.truncated.end());
    *result = Publish(ingot_embeddings{vectors.dimensions, vectors.values.data(), truncated.data()},
                      kept);
  });
}

const ingot_error* ingot_rerank(const ingot_model* model, ingot_text query,
                                const ingot_text* documents, size_t count, const char* options,
                                const ingot_items** result) {
  return Guarded({model, result}, [&] {
    Items items;
    for (const RankedDocument& ranked : model->model->Rerank(
             ViewOf(query), ViewsOf(documents, count), Parsed<RerankOptions>(options)))
      items.Add(ranked.index, ranked.score).truncated = ranked.truncated ? 1 : 0;
    *result = items.Published();
  });
}

const ingot_error* ingot_classify(const ingot_model* model, const ingot_text* inputs, size_t count,
                                  const char* options, const ingot_items** result) {
  return Guarded({model, result}, [&] {
    const auto found = OnInputs(*model->model, inputs, count, [&](const auto& given) {
      return model->model->Classify(given, Parsed<ClassifyOptions>(options));
    });
    Items items;
    for (size_t i = 0; i < count; ++i) {
      for (const ScoredLabel& scored : found[i].labels)
        items.Add(i, scored.score, scored.label, scored.head).truncated =
            found[i].truncated ? 1 : 0;
    }
    *result = items.Published();
  });
}

const ingot_error* ingot_entities(const ingot_model* model, const ingot_text* texts, size_t count,
                                  const char* options, const ingot_items** result) {
  return Guarded({model, result}, [&] {
    const auto found =
        model->model->Entities(ViewsOf(texts, count), Parsed<EntityOptions>(options));
    Items items;
    for (size_t i = 0; i < count; ++i) {
      for (const Entity& entity : found[i])
        items.AddSpan(i, entity.score, entity.label, entity.text, entity.start, entity.end);
    }
    *result = items.Published();
  });
}

const ingot_error* ingot_redact(const ingot_model* model, const ingot_text* texts, size_t count,
                                const char* options, const ingot_items** result) {
  return Guarded({model, result}, [&] {
    auto redacted = model->model->Redact(ViewsOf(texts, count), Parsed<RedactOptions>(options));
    Items items;
    for (size_t i = 0; i < count; ++i) items.Add(i, 0, {}, std::move(redacted[i]));
    *result = items.Published();
  });
}

const ingot_error* ingot_answer(const ingot_model* model, const ingot_text* questions,
                                const ingot_text* contexts, size_t count, const char* options,
                                const ingot_items** result) {
  return Guarded({model, result}, [&] {
    const auto pairs = PairsOf<Question>({ViewsOf(questions, count), ViewsOf(contexts, count)});
    const auto found = model->model->Answer(pairs, Parsed<AnswerOptions>(options));
    Items items;
    for (size_t i = 0; i < count; ++i)
      items.AddSpan(i, found[i].score, {}, found[i].answer, found[i].start, found[i].end);
    *result = items.Published();
  });
}

const ingot_error* ingot_tokenize(const ingot_model* model, const ingot_text* texts, size_t count,
                                  const ingot_tensors** result) {
  return Guarded({model, result}, [&] {
    std::vector<std::pair<std::string, Tensor>> named;
    for (const std::vector<int64_t>& ids : model->model->Tokenize(ViewsOf(texts, count)))
      named.emplace_back("input_ids", IntVector(ids));
    *result = Published(std::move(named));
  });
}

const ingot_error* ingot_session_open(const char* path, const char* options,
                                      const ingot_session** session) {
  return Guarded({path, session}, [&] {
    const auto kept =
        std::make_shared<Session>(std::filesystem::path(path), Parsed<SessionOptions>(options));
    *session = Publish(ingot_session{kept.get()}, kept);
  });
}

const ingot_error* ingot_session_run(const ingot_session* session, const ingot_tensor* inputs,
                                     size_t count, const ingot_tensors** result) {
  return Guarded({session, result, count > 0 ? static_cast<const void*>(inputs) : session}, [&] {
    std::map<std::string, Tensor> feed;
    for (const ingot_tensor& input : std::span(inputs, count)) {
      Tensor tensor = TensorOf(input);
      feed[input.name] = std::move(tensor);
    }
    std::vector<std::pair<std::string, Tensor>> named;
    for (Tensor& output : session->session->Run({}, feed))
      named.emplace_back(session->session->outputs()[named.size()].name, std::move(output));
    *result = Published(std::move(named));
  });
}
