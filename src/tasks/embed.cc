#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/image_runner.h"
#include "tasks/task_list.h"

namespace ingot {
namespace {

void Normalize(std::span<float> vector) {
  const double square = std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0,
                                           std::plus(), std::multiplies<double>());
  const double scale = 1 / std::max(std::sqrt(square), 1e-12);
  for (float& x : vector) x = static_cast<float>(x * scale);
}

Embeddings Blank(const Recipe& recipe, const EmbedOptions& options, size_t rows) {
  const size_t width = recipe.readings[0].width;
  const size_t dimensions =
      options.dimensions.value_or(std::min(width, recipe.dimensions.value_or(width)));
  if (dimensions == 0 || dimensions > width) {
    throw UsageError("dimensions must be from 1 to {}, not {}", width, dimensions);
  }
  return {dimensions, std::vector<float>(rows * dimensions), std::vector<bool>(rows),
          std::vector<size_t>(rows)};
}

void SetRow(const Recipe& recipe, const EmbedOptions& options, size_t index,
            std::span<const float> vector, Embeddings& result) {
  const std::span row(&result.values[index * result.dimensions], result.dimensions);
  std::ranges::copy(vector.first(row.size()), row.begin());
  if (options.normalize.value_or(recipe.normalize)) Normalize(row);
}

// The tokens that a prompt takes on its own, with the special ones before it.
size_t PromptLength(const Engine& engine, std::string_view prompt) {
  if (prompt.empty()) return 0;
  std::string storage;
  const Tokens tokens = engine.tokenizer().Split(engine.Prepared(prompt, "", storage));
  return engine.tokenizer().Wrap(tokens.ids).first_start + tokens.ids.size();
}

auto TextEncoder(const Engine& engine, Texts texts, const EmbedOptions& options) {
  const std::string_view prompt = engine.Prompt(options.prompt_name);
  return [&engine, &options, texts, prompt, length = PromptLength(engine, prompt)](size_t i) {
    std::string storage;
    Encoding encoding =
        engine.tokenizer().Encode(engine.Prepared(prompt, texts[i], storage),
                                  engine.recipe().most_tokens, options.truncation_side);
    encoding.second_start = std::min(length, encoding.ids.size() - 1);
    return encoding;
  };
}

Embeddings Pooled(const Engine& engine, size_t count, const EmbedOptions& options,
                  absl::FunctionRef<Encoding(size_t)> encode) {
  const Recipe& recipe = engine.recipe();
  if (recipe.token_states) throw UsageError("this model is loaded for the states of its tokens");
  Embeddings result = Blank(recipe, options, count);
  std::vector<char> truncated(count);  // Threads cannot share a vector<bool>.
  engine.Run(count, encode,
             [&](size_t i, const Encoding& encoding, size_t, std::span<const float> vector) {
               SetRow(recipe, options, i, vector, result);
               truncated[i] = static_cast<char>(encoding.truncated);
               result.tokens[i] = encoding.ids.size();
             });
  result.truncated.assign(truncated.begin(), truncated.end());
  return result;
}

TaskCall PrepareEmbed(const Model& model, Keywords& given) {
  return [model, options = Taken<EmbedOptions>(given)](const TaskInputs& inputs) {
    const Embeddings found = model.info().takes_images() ? model.Embed(inputs.images, options)
                                                         : model.Embed(inputs.texts, options);
    std::vector<TaskResult> results;
    for (size_t i = 0; i < found.truncated.size(); ++i) {
      const float* row = &found.values[i * found.dimensions];
      results.push_back({i, std::vector(row, row + found.dimensions), found.truncated[i]});
    }
    return results;
  };
}

}  // namespace

Embeddings Model::Embed(Texts texts, const EmbedOptions& options) const {
  state_->RequireTask(Task::kEmbed);
  return Pooled(*state_, texts.size(), options, TextEncoder(*state_, texts, options));
}

Embeddings Model::Embed(std::span<const std::vector<int64_t>> ids,
                        const EmbedOptions& options) const {
  state_->RequireTask(Task::kEmbed);
  if (options.prompt_name) throw UsageError("prompt_name is for text");
  return Pooled(*state_, ids.size(), options, [&](size_t i) {
    if (ids[i].size() > info().max_tokens) {
      throw DataError("it has {} ids, but the limit is {}", ids[i].size(), info().max_tokens);
    }
    for (const int64_t id : ids[i]) {
      if (!state_->tokenizer().HasToken(id)) throw DataError("the vocabulary has no id {}", id);
    }
    return Encoding{ids[i], std::vector<int64_t>(ids[i].size())};
  });
}

std::vector<Embeddings> Model::EmbedTokens(Texts texts, const EmbedOptions& options) const {
  const Recipe& recipe = state_->recipe();
  if (!recipe.token_states) throw UsageError("this model is not loaded with token_states");
  if (options.dimensions || options.normalize) {
    throw UsageError("dimensions and normalize are not for the states of tokens");
  }
  std::vector<Embeddings> results(texts.size());
  state_->Run(texts.size(), TextEncoder(*state_, texts, options),
              [&](size_t i, const Encoding& encoding, size_t, std::span<const float> states) {
                results[i] = {recipe.readings[0].width,
                              {states.begin(), states.end()},
                              {encoding.truncated},
                              {encoding.ids.size()}};
              });
  return results;
}

Embeddings Model::Embed(Images images, const EmbedOptions& options) const {
  state_->RequireTask(Task::kEmbedImages);
  if (options.prompt_name) throw UsageError("prompt_name is for text");
  Embeddings result = Blank(state_->recipe(), options, images.size());
  RunImages(*state_, images, [&](size_t i, size_t, std::span<const float> vector) {
    SetRow(state_->recipe(), options, i, vector, result);
  });
  return result;
}

void TakeKeywords(Keywords& given, EmbedOptions& options) {
  given.Take("prompt_name", options.prompt_name);
  given.Take("dimensions", options.dimensions);
  given.Take("normalize", options.normalize);
}

const TaskMethod kEmbedMethod{"embed", "text", "", "embedding", PrepareEmbed};

}  // namespace ingot
