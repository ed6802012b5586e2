#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <set>

#include "graph/tensors.h"
#include "ops/operator.h"
#include "toolchain/axes.h"
#include "toolchain/feeds.h"

namespace ingot::toolchain {
namespace {

struct Recipe {
  DType dtype;
  std::vector<int64_t> shape;
  // Half open. Without one, floats are normally distributed.
  std::optional<std::pair<double, double>> range;
};

// The rows of the smallest constant table that an input picks from.
std::optional<int64_t> TableRows(const Graph& graph, ValueId input) {
  std::set<ValueId> copies{input};
  std::optional<int64_t> rows;
  for (const Node& node : graph.nodes) {
    const OperatorKind* kind = FindOperator(node.type);
    const bool passes_on = node.type == "Cast" ||
                           (kind != nullptr && (kind->traits.is_view || kind->traits.copies != 0));
    if (passes_on && copies.contains(node.input(0))) copies.insert(node.outputs[0]);
    if (node.type != "Gather" || !copies.contains(node.input(1)) || node.Int("axis", 0) != 0)
      continue;
    const Value& table = graph.values[node.Needed(0)];
    if (table.is_constant() && table.rank() > 0)
      rows = std::min(rows.value_or(INT64_MAX), table.shape[0].value());
  }
  return rows;
}

std::optional<std::pair<double, double>> GivenRange(const TensorInfo& input, const Json& settings) {
  for (const Json& tensor : Find<Json>(settings, "input_tensors").value_or(Json::array())) {
    if (tensor["name"] == input.name && tensor.contains("value_range")) {
      return tensor["value_range"].get<std::pair<double, double>>();
    }
  }
  return std::nullopt;
}

std::optional<std::pair<double, double>> RangeOf(const OnnxModel& model, size_t index,
                                                 const Json& settings) {
  const TensorInfo& input = model.inputs[index];
  if (const auto given = GivenRange(input, settings)) return given;
  if (input.name.find("mask") != std::string::npos) return std::pair(1, 1);
  if (IsFloating(input.dtype)) return std::nullopt;
  if (const auto rows = TableRows(model.graph, model.graph.inputs[index].value))
    return std::pair(0, *rows);
  return std::pair(0, input.dtype == DType::kUint8 ? 256 : 1);
}

std::vector<int64_t> ShapeOf(const TensorInfo& input, const Generation& generation) {
  constexpr int64_t kLength = 32;
  constexpr int64_t kImageSide = 224;
  if (!input.shape || !input.containers.empty() || !IsNumeric(input.dtype)) {
    throw DataError(
        "the input {:?} is no tensor of numbers with a known rank, so none can be generated",
        input.name);
  }
  std::vector<int64_t> shape;
  for (const TensorInfo::Size& size : *input.shape) {
    const size_t axis = shape.size();
    if (const auto* fixed = std::get_if<int64_t>(&size)) {
      if (axis == 0 && generation.batch.value_or(*fixed) != *fixed) {
        throw UsageError("the input {:?} has a fixed batch of {}, not {}", input.name, *fixed,
                         *generation.batch);
      }
      shape.push_back(*fixed);
    } else if (const auto given = generation.sizes.find(std::get<std::string>(size));
               given != generation.sizes.end()) {
      shape.push_back(given->second);
    } else if (axis == 0) {
      shape.push_back(generation.batch.value_or(1));
    } else {
      shape.push_back(input.shape->size() != 4 ? kLength : axis == 1 ? 3 : kImageSide);
    }
  }
  return shape;
}

// Some inputs describe others: a decoder's mask spans its cache and its new tokens, and a list of
// lengths says how much of each row counts.
void Reconcile(const std::vector<TensorInfo>& inputs, const Generation& generation,
               std::vector<Recipe>& recipes) {
  const auto is_named = [&](size_t i, std::string_view part) {
    return inputs[i].name.find(part) != std::string::npos;
  };
  std::optional<int64_t> length;
  std::optional<int64_t> past;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<int64_t>& shape = recipes[i].shape;
    if (is_named(i, "past") && shape.size() > 2) {
      past = past.value_or(shape.end()[-2]);
    } else if (!is_named(i, "mask") && shape.size() == 2) {
      length = length.value_or(shape[1]);
    }
  }
  for (size_t i = 0; i < inputs.size() && length; ++i) {
    Recipe& recipe = recipes[i];
    if (is_named(i, "length") && recipe.shape.size() == 1 && !IsFloating(recipe.dtype) &&
        !GivenRange(inputs[i], generation.settings))
      recipe.range = std::pair(*length, *length);
    if (!past || !is_named(i, "mask") || recipe.shape.size() != 2) continue;
    const TensorInfo::Size& axis = inputs[i].shape->back();
    const auto has_axis = [&](const TensorInfo& input) {
      return std::ranges::count(*input.shape, axis) > 0;
    };
    if (const auto* name = std::get_if<std::string>(&axis);
        name != nullptr && !generation.sizes.contains(*name) &&
        std::ranges::count_if(inputs, has_axis) == 1)
      recipe.shape[1] = *past + *length;
  }
}

// The standard's distributions differ between libraries, so these are spelled out.
Tensor Generate(const Recipe& recipe, std::mt19937_64& chance) {
  const auto uniform = [&] { return static_cast<double>(chance() >> 11) * 0x1p-53; };
  const Tensor numbers(DType::kFloat64, recipe.shape);
  const std::span<double> values = Operand::Of(numbers).elements<double>();
  for (double& number : values) {
    const double share = uniform();
    number = recipe.range
                 ? std::lerp(recipe.range->first, recipe.range->second, share)
                 : std::sqrt(-2 * std::log1p(-share)) * std::cos(2 * std::numbers::pi * uniform());
    if (!IsFloating(recipe.dtype)) number = std::floor(number);
  }
  return Converted(numbers, recipe.dtype);
}

}  // namespace

Feeds GeneratedFeeds(const OnnxModel& model, const Generation& generation) {
  std::set<std::string> axes;
  for (const TensorInfo& input : model.inputs) {
    for (const TensorInfo::Size& size : input.shape.value_or(std::vector<TensorInfo::Size>())) {
      if (const auto* name = std::get_if<std::string>(&size)) axes.insert(*name);
    }
  }
  RequireAxes(generation.sizes, axes);
  std::vector<Recipe> recipes;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    recipes.push_back({model.inputs[i].dtype, ShapeOf(model.inputs[i], generation),
                       RangeOf(model, i, generation.settings)});
  }
  Reconcile(model.inputs, generation, recipes);
  return {kGeneratedOrigin, generation.count, [recipes, seed = generation.seed](size_t index) {
            std::mt19937_64 chance(seed * 1'000'003 + index);
            Feed feed;
            for (const Recipe& recipe : recipes) feed.push_back(Generate(recipe, chance));
            return feed;
          }};
}

}  // namespace ingot::toolchain
