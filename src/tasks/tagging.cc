#include "tasks/tagging.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "tasks/document.h"

namespace ingot {
namespace {

std::vector<bool> Wanted(std::span<const Tag> tags, const std::vector<std::string>& categories) {
  std::set<std::string_view> known;
  std::vector<bool> wanted;
  for (const Tag& tag : tags) {
    if (!tag.is_outside()) known.insert(tag.category);
    wanted.push_back(categories.empty() ? !tag.is_outside()
                                        : std::ranges::count(categories, tag.category) > 0);
  }
  for (const std::string& category : categories) {
    if (known.contains(category)) continue;
    throw UsageError("the model has no category {:?}; it has {}", category, fmt::join(known, ", "));
  }
  return wanted;
}

const Reading& ReadingOf(const Engine& engine) {
  engine.RequireTask(Task::kEntities);
  return engine.recipe().readings[0];
}

}  // namespace

Aggregation ParseAggregation(std::string_view name) {
  // In the order of Aggregation.
  constexpr auto kNames = std::to_array<std::string_view>(
      {"auto", "first", "max", "average", "simple", "viterbi", "argmax", "none"});
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    throw UsageError("aggregation must be one of {}, not {:?}", fmt::join(kNames, ", "), name);
  }
  return static_cast<Aggregation>(found - kNames.begin());
}

Tagging::Tagging(const Engine& engine, const EntityOptions& options)
    : reading(ReadingOf(engine)),
      tags(reading.labels.begin(), reading.labels.end()),
      is_wanted(Wanted(tags, options.categories)),
      aggregation(options.aggregation) {
  const Recipe& recipe = engine.recipe();
  if (aggregation == Aggregation::kAuto) {
    aggregation = recipe.transitions ? Aggregation::kViterbi : Aggregation::kFirst;
  }
  if (aggregation == Aggregation::kViterbi) {
    scheme = SpanScheme::Of(reading.labels);
    if (!scheme) throw UsageError("viterbi needs the label O, and B-, I-, E- and S- labels");
    biases = options.calibration ? TransitionBiases::Read(*options.calibration)
                                 : recipe.transitions.value_or(TransitionBiases());
  } else if (options.calibration) {
    throw UsageError("a calibration file is only for the aggregation viterbi");
  }
  if (aggregation == Aggregation::kNone && options.categories.empty()) {
    is_wanted.assign(tags.size(), true);
  }

  room = recipe.most_tokens - engine.tokenizer().SpecialCount(false);
  if (recipe.reach && 2 * *recipe.reach < room) {
    // A token that is the reach away from both ends of a window gets what the whole text would give
    // it. A window of 16 strides repeats a fifteenth of the work, and a longer one costs memory.
    constexpr size_t kStridesPerWindow = 16;
    constexpr size_t kLeastStride = 16;
    stride = options.stride.value_or(2 * *recipe.reach);
    RequireStride(stride, room);
    room = std::min(room, kStridesPerWindow * std::max({stride, 2 * *recipe.reach, kLeastStride}));
  } else {
    constexpr size_t kUsualStride = 128;
    stride = options.stride.value_or(std::min(kUsualStride, room / 3));
    RequireStride(stride, room);
  }
}

}  // namespace ingot
