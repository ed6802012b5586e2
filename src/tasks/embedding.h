#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "graph/graph.h"
#include "hub/model_files.h"
#include "ingot/model.h"

namespace ingot {

// How token states become a vector, as a model's sentence-transformers files declare it.
struct EmbeddingRecipe {
  std::string pooling;
  bool normalize = false;

  static EmbeddingRecipe Read(ModelFiles& files, std::vector<std::string>& notes);
  // Leaves the graph with one output, of shape [batch, dimensions].
  void AddPooling(Graph& graph) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EmbeddingRecipe, pooling, normalize)

// 1 - cosine.
double CosineDistance(const Tensor& a, const Tensor& b);
// What `compute` promises of that distance to fp32.
double PromisedDistance(Compute compute);

void Normalize(std::span<float> vector);

}  // namespace ingot
