#include "tasks/embedding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

double Dot(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                            std::multiplies<double>());
}

std::string PoolingOf(const Json& config) {
  if (const auto mode = Find<std::string>(config, "pooling_mode")) return *mode;
  for (const auto& [key, mode] : {std::pair{"pooling_mode_cls_token", "cls"},
                                  {"pooling_mode_max_tokens", "max"},
                                  {"pooling_mode_lasttoken", "lasttoken"}}) {
    if (Find<bool>(config, key).value_or(false)) return mode;
  }
  return "mean";
}

}  // namespace

EmbeddingRecipe EmbeddingRecipe::Read(ModelFiles& files, std::vector<std::string>& notes) {
  EmbeddingRecipe recipe;
  for (const Json& module : files.OptionalJson("modules.json")) {
    const auto type = Require<std::string>(module, "type");
    if (type.ends_with(".Pooling")) {
      recipe.pooling =
          PoolingOf(ReadJson(files.Get(Require<std::string>(module, "path") + "/config.json")));
    } else if (type.ends_with(".Normalize")) {
      recipe.normalize = true;
    } else if (!type.ends_with(".Transformer")) {
      throw DataError("the module {:?} is not supported", type);
    }
  }
  if (recipe.pooling.empty()) {
    recipe.pooling = "mean";
    notes.emplace_back("the model declares no pooling, so its tokens are averaged");
  }
  return recipe;
}

void EmbeddingRecipe::AddPooling(Graph& graph) const {
  const ValueId states = graph.outputs[0].value;
  ValueId pooled = kNoValue;
  if (pooling == "mean" || pooling == "max") {
    pooled = graph.Emit(pooling == "mean" ? "ReduceMean" : "ReduceMax", {states, graph.Ints({1})},
                        {{"keepdims", 0}});
  } else if (pooling == "cls" || pooling == "lasttoken") {
    pooled = graph.Emit("Gather", {states, graph.Int(pooling == "cls" ? 0 : -1)}, {{"axis", 1}});
  } else {
    throw DataError("the pooling mode {:?} is not supported", pooling);
  }
  graph.outputs = {{"embedding", pooled}};
}

double CosineDistance(const Tensor& a, const Tensor& b) {
  const auto x = a.elements<float>();
  const auto y = b.elements<float>();
  return std::ranges::equal(x, y) ? 0 : 1 - Dot(x, y) / std::sqrt(Dot(x, x) * Dot(y, y));
}

double PromisedDistance(Compute compute) { return compute == Compute::kInt8 ? 2e-3 : 1e-5; }

void Normalize(std::span<float> vector) {
  const double length = std::max(std::sqrt(Dot(vector, vector)), 1e-12);
  for (float& x : vector) x = static_cast<float>(x / length);
}

}  // namespace ingot
