#include "tasks/scanner.h"
#include "tasks/task_list.h"

namespace ingot {
namespace {

Plain PlainOf(const std::vector<Entity>& entities) {
  return ListOf(entities, [](const Entity& entity) {
    return PlainObject{{"label", entity.label},
                       {"start", entity.start},
                       {"end", entity.end},
                       {"text", entity.text},
                       {"score", entity.score}};
  });
}

TaskCall PrepareEntities(const Model& model, Keywords& given) {
  return [model, options = Taken<EntityOptions>(given)](const TaskInputs& inputs) {
    return ResultsOf(model.Entities(inputs.texts, options), PlainOf);
  };
}

}  // namespace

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

void TakeKeywords(Keywords& given, EntityOptions& options) {
  given.Take("aggregation", options.aggregation, ParseAggregation);
  given.Take("offsets", options.offsets);
  given.Take("stride", options.stride);
  std::optional<std::vector<std::string>> categories;
  given.Take("categories", categories);
  if (categories && categories->empty())
    throw UsageError("categories is empty; leave it out to choose them all");
  options.categories = categories.value_or(options.categories);
  given.Take("calibration", options.calibration);
}

const TaskMethod kEntitiesMethod{"entities", "text", "", "entities", PrepareEntities};

}  // namespace ingot
