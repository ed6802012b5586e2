#pragma once

#include <span>

#include "serve/call.h"

namespace ingot::serve {

struct Route {
  enum Trait : unsigned {
    kNeedsNoKey = 1 << 0,
    kTakesImage = 1 << 1,    // The body may be one, in place of JSON.
    kTakesTensors = 1 << 2,  // They may follow the JSON.
    kAnswersLater = 1 << 3,  // The reply is an id to ask for the result by.
  };

  std::string_view method;
  // "{model}" stands for an alias or a name.
  std::string_view path;
  Outcome (*adapt)(const Call&);
  Dialect dialect;
  std::string_view summary;
  // For OpenAPI: the body's fields as "name:type", with "!" after those that are required.
  std::string_view fields = {};
  unsigned traits = 0;
};

std::span<const Route> Routes();
Outcome OpenApi(const Call& call);

// Text Embeddings Inference.
Outcome Embed(const Call& call);
Outcome EmbedAll(const Call& call);
Outcome Similarity(const Call& call);
Outcome PredictLabels(const Call& call);
Outcome Info(const Call& call);
Outcome Tokenize(const Call& call);
Outcome Decode(const Call& call);

Outcome OpenAiEmbeddings(const Call& call);
Outcome OpenAiModels(const Call& call);
Outcome OpenAiModel(const Call& call);

// The Hugging Face client names no task, so the payload and the model choose.
Outcome AnyTask(const Call& call);

Outcome RerankTexts(const Call& call);
Outcome RerankDocuments(const Call& call);
Outcome RerankDocumentsV2(const Call& call);

Outcome KserveServer(const Call& call);
Outcome KserveModel(const Call& call);
Outcome KserveModelReady(const Call& call);
Outcome KserveInfer(const Call& call);

Outcome EdgePredict(const Call& call);
Outcome EdgeStatus(const Call& call);
Outcome EdgeRequestStatus(const Call& call);

}  // namespace ingot::serve
