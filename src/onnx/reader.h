#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "graph/graph.h"
#include "ingot/signature.h"

namespace ingot {

struct OnnxModel {
  Graph graph;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

// Gives the file of external data at a path that is relative to the model, and known to be inside
// its folder.
using DataLocator = std::function<std::filesystem::path(const std::filesystem::path&)>;

// By default, external data is looked for beside the path as given, not where its links lead.
OnnxModel ReadOnnxFile(const std::filesystem::path& path, DataLocator locate = {});
// Without a locator, refuses external data.
OnnxModel ReadOnnx(Bytes bytes, const DataLocator& locate = {});

}  // namespace ingot
