#pragma once

// ONNX files as graphs that can be changed and written again.

#include <filesystem>
#include <string>
#include <vector>

#include "onnx/reader.h"

namespace ingot {
class OnnxDocument;
}

namespace ingot::toolchain {

using Paths = std::vector<std::filesystem::path>;

struct StoredModel : OnnxModel {
  int opset = 0;
  std::map<std::string, int> opsets = {};  // By domain.
  std::string name = {};
  // What the file says beside its graph, such as metadata: a serialised message.
  std::string header = {};
  // The model first, and then its data files.
  Paths files = {};
};

StoredModel ModelOf(const OnnxDocument& document);

struct OnnxFile {
  std::filesystem::path path;
  // Data is beside the file if there is none.
  DataLocator locate = {};

  // An older model is converted to `least_opset`.
  StoredModel Read(int least_opset = 0) const;
  // These return the new files, the model first.
  Paths CopyTo(const std::filesystem::path& target, size_t external_from) const;
};

// Passes the model through ONNX's checker first.
Paths Save(const StoredModel& model, const std::filesystem::path& path, size_t external_from);

// "fp32", "fp16", "dynamic", "int8", "w8a16" or "int4", by how products and weights are stored.
std::string PrecisionOf(const Graph& graph);
std::map<std::string, size_t> OperatorCounts(const Graph& graph);
uint64_t FileBytes(const Paths& files);

}  // namespace ingot::toolchain
