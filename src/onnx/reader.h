#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "graph/graph.h"
#include "ingot/signature.h"
#include "onnx/tensors.h"

namespace ingot {

struct OnnxModel {
  Graph graph;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  // Inputs that have an initializer. In the graph they are constants, of the same name.
  std::vector<TensorInfo> defaulted;
};

// By default, external data is looked for beside the path as given, not where its links lead.
OnnxModel ReadOnnxFile(const std::filesystem::path& path, DataLocator locate = {});
// Without a locator, refuses external data.
OnnxModel ReadOnnx(Bytes bytes, const DataLocator& locate = {});

}  // namespace ingot
