#pragma once

// What a model can do to a batch of items, and the part of Item that each fills.

#include "serve/catalog.h"
#include "serve/job.h"
#include "serve/request_keywords.h"

namespace ingot::serve {

// `result`, of the model's own task.
Operation Running(const Served& served, RequestKeywords given);
// `values`, from text or ids.
Operation Embedding(const Served& served, const EmbedOptions& options);
// `values`, a row per token.
Operation TokenEmbedding(const Served& served, const EmbedOptions& options);
// `labels`, from text, a pair or an image. A pair's second text may have a limit of its own.
Operation Classifying(const Served& served, const ClassifyOptions& options,
                      size_t most_second_tokens = SIZE_MAX);
// `entities` as redaction finds them, with offsets in bytes.
Operation Redacting(const Served& served);
// `answers`. Refuses a question of over `most_question_tokens`.
Operation Answering(const Served& served, size_t top_k, const AnswerOptions& options,
                    size_t most_question_tokens);
// `masks`.
Operation MaskFilling(const Served& served, const FillMaskOptions& options);

}  // namespace ingot::serve
