#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/unique_names.h"
#include "ingot/export.h"
#include "mlir/text_stream.h"
#include "onnx/document.h"

namespace ingot::mlir {

// The value of a Constant node, if that is a tensor.
const onnx::TensorProto* ConstantTensor(const onnx::NodeProto& node);

// The values of the main graph that IREE is to load from a file of their own.
class Parameters {
 public:
  struct Parameter {
    std::string key;  // Both its symbol, and its name in the file.
    std::string type;
    const onnx::TensorProto* tensor;  // Null for an input.
  };

  Parameters() = default;
  Parameters(const onnx::GraphProto& graph, const ParameterOptions& options, UniqueNames& symbols);

  // By the name of the value.
  const Parameter* Find(const std::string& name) const;
  void WriteGlobals(TextStream& out) const;
  void WriteSafetensors(const OnnxDocument& document, FileWriter& file) const;

 private:
  std::string scope_;
  std::vector<Parameter> parameters_;
  std::map<std::string, size_t> by_value_;
};

}  // namespace ingot::mlir
