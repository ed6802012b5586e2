#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/loading.h"
#include "ingot/plain.h"
#include "ingot/tasks.h"

namespace ingot {

// What a model reads, whatever its task: texts, pairs of them, or images.
struct TaskInputs {
  Texts texts = {};
  Texts seconds = {};  // Of pairs, such as each question's context.
  Images images = {};
};

struct TaskResult {
  size_t input;  // Its index.
  Plain value;
  bool truncated = false;
};

// A model for a task. Any number of threads may call one at once, and an input's result has the
// same bits whatever its batch and the number of threads.
//
// Results are in the order of the inputs, and always finite. A bad input throws an InputError; the
// method of another task, or a wrong option, throws an Error of kind kUsage, even with no inputs.
class Model {
 public:
  // `name` is a hub name, a folder or an .onnx file.
  explicit Model(const std::string& name, const LoadOptions& options = {});

  // For ingot's own tools, which start a graph that is in no file.
  struct State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

  const ModelInfo& info() const;

  // Does the model's task, whichever it is. `options` is a JSON object of Python's keywords, and
  // `method` may name one of Python's other methods. A ranking is best first.
  std::vector<TaskResult> Run(const TaskInputs& inputs, std::string_view options = "{}",
                              std::string_view method = {}) const;

  Embeddings Embed(Texts texts, const EmbedOptions& options = {}) const;
  Embeddings Embed(Images images, const EmbedOptions& options = {}) const;
  // Of ids as Tokenize() gives them. No prompt and no special token is added.
  Embeddings Embed(std::span<const std::vector<int64_t>> ids,
                   const EmbedOptions& options = {}) const;
  // For each text, a row per token. The model must be loaded with `token_states`.
  std::vector<Embeddings> EmbedTokens(Texts texts, const EmbedOptions& options = {}) const;
  // Best first.
  std::vector<RankedDocument> Rerank(std::string_view query, Texts documents,
                                     const RerankOptions& options = {}) const;
  std::vector<Classification> Classify(Texts texts, const ClassifyOptions& options = {}) const;
  std::vector<Classification> Classify(Images images, const ClassifyOptions& options = {}) const;
  // For a cross-encoder: of text-classification, or of text-ranking, whose one label is the score.
  std::vector<Classification> Classify(std::span<const TextPair> pairs,
                                       const ClassifyOptions& options = {}) const;
  // These three read texts of any length, in overlapping windows.
  std::vector<std::vector<Entity>> Entities(Texts texts, const EntityOptions& options = {}) const;
  // Everything outside a span stays byte for byte. A Redactor does this to a stream.
  std::vector<std::string> Redact(Texts texts, const RedactOptions& options = {}) const;
  std::vector<AnswerSpan> Answer(std::span<const Question> questions,
                                 const AnswerOptions& options = {}) const;
  // For each question up to `top_k` answers, best first, and at least one.
  std::vector<std::vector<AnswerSpan>> Answers(std::span<const Question> questions, size_t top_k,
                                               const AnswerOptions& options = {}) const;
  std::vector<FilledMasks> FillMask(Texts texts, const FillMaskOptions& options = {}) const;
  // For any task of text. With special tokens, and not truncated.
  std::vector<std::vector<int64_t>> Tokenize(Texts texts) const;

  // The steps that run, a line each.
  std::string PlanText() const;
  std::string ProfileTable() const;

 private:
  friend class Redactor;
  std::shared_ptr<const State> state_;
};

}  // namespace ingot
