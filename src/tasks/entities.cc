#include "tasks/scanner.h"

namespace ingot {

std::vector<std::vector<Entity>> Model::Entities(Texts texts, const EntityOptions& options) const {
  std::vector<std::vector<Entity>> results(texts.size());
  Scanner scanner(*state_, Tagging(*state_, options), [&](size_t text, Stretch stretch) {
    std::ranges::move(stretch.entities, std::back_inserter(results[text]));
  });
  for (const std::string_view text : texts) {
    scanner.Append(text);
    scanner.EndText();
  }
  scanner.Flush();

  for (size_t i = 0; i < texts.size(); ++i) {
    OffsetCounter starts(texts[i], options.offsets);
    OffsetCounter ends(texts[i], options.offsets);
    for (Entity& entity : results[i]) {
      entity.start = starts.At(entity.start);
      entity.end = ends.At(entity.end);
    }
  }
  return results;
}

}  // namespace ingot
