#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/engine.h"

namespace ingot {
namespace {

void Normalize(std::span<float> vector) {
  const double square = std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0,
                                           std::plus(), std::multiplies<double>());
  const double scale = 1 / std::max(std::sqrt(square), 1e-12);
  for (float& x : vector) x = static_cast<float>(x * scale);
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
  const size_t width = recipe.readings[0].width;
  const size_t dimensions =
      options.dimensions.value_or(std::min(width, recipe.dimensions.value_or(width)));
  if (dimensions == 0 || dimensions > width) {
    throw UsageError("dimensions must be from 1 to {}, not {}", width, dimensions);
  }
  const std::string_view prompt = engine.Prompt(options.prompt_name);
  const size_t prompt_length = PromptLength(engine, prompt);

  Embeddings result{dimensions, std::vector<float>(texts.size() * dimensions)};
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
        const std::span row = std::span(result.values).subspan(i * dimensions, dimensions);
        std::ranges::copy(vector.first(dimensions), row.begin());
        if (options.normalize.value_or(recipe.normalize)) Normalize(row);
        truncated[i] = static_cast<char>(encoding.truncated);
      });
  result.truncated.assign(truncated.begin(), truncated.end());
  return result;
}

}  // namespace ingot
