#include "tasks/recipe.h"

#include <absl/strings/match.h>

#include "base/packed_json.h"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(ingot::Json& json, const std::optional<T>& value) {
    json = value ? ingot::Json(*value) : ingot::Json();
  }
  static void from_json(const ingot::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
  }
};

namespace ingot {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reading, output, width, scoring, labels, threshold)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TransitionBiases, background_stay, background_to_start,
                                   inside_to_continue, inside_to_end, end_to_background,
                                   end_to_start)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, task, runtime, fallback, identity, notes, most_tokens,
                                   pooling, token_states, reach, lower_case, prompts,
                                   default_prompt, similarity, readings, normalize, dimensions,
                                   mask_id, mask_token, transitions, preprocessor, tokenizer_folder)

Recipe Recipe::Load(const Container& container) {
  return Unpacked<Recipe>(container.Text("recipe"));
}

void Recipe::Save(Container& container) const { container.Keep("recipe", PackJson(*this)); }

std::optional<size_t> EntailmentLabel(const std::vector<std::string>& labels) {
  for (size_t i = 0; i < labels.size() && labels.size() > 1; ++i) {
    if (absl::StartsWithIgnoreCase(labels[i], "entail")) return i;
  }
  return std::nullopt;
}

}  // namespace ingot
