#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/image_runner.h"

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
  return {dimensions, std::vector<float>(rows * dimensions), std::vector<bool>(rows)};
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

}  // namespace

Embeddings Model::Embed(Texts texts, const EmbedOptions& options) const {
  const Engine& engine = *state_;
  const Recipe& recipe = engine.recipe();
  engine.RequireTask(Task::kEmbed);
  Embeddings result = Blank(recipe, options, texts.size());
  const std::string_view prompt = engine.Prompt(options.prompt_name);
  const size_t prompt_length = PromptLength(engine, prompt);

  std::vector<char> truncated(texts.size());  // Threads cannot share a vector<bool>.
  engine.Run(
      texts.size(),
      [&](size_t i) {
        std::string storage;
        Encoding encoding = engine.tokenizer().Encode(engine.Prepared(prompt, texts[i], storage),
                                                      recipe.most_tokens);
        encoding.second_start = std::min(prompt_length, encoding.ids.size() - 1);
        return encoding;
      },
      [&](size_t i, const Encoding& encoding, size_t, std::span<const float> vector) {
        SetRow(recipe, options, i, vector, result);
        truncated[i] = static_cast<char>(encoding.truncated);
      });
  result.truncated.assign(truncated.begin(), truncated.end());
  return result;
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

}  // namespace ingot
