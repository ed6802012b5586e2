#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/unique_names.h"
#include "mlir/text_stream.h"
#include "onnx/document.h"

namespace ingot::mlir {

// Spells attributes, and keeps the data of their tensors for the end of the file.
class AttributeWriter {
 public:
  explicit AttributeWriter(const OnnxDocument& document) : document_(document) {}

  // The dictionary of a node, after a space; empty if it would be. Graphs are left out.
  std::string Dictionary(const onnx::NodeProto& node);
  std::string Elements(const onnx::TensorProto& tensor);
  void WriteResources(TextStream& out) const;

 private:
  std::string Value(const onnx::AttributeProto& attribute);

  const OnnxDocument& document_;
  UniqueNames keys_;
  std::vector<std::pair<std::string, OnnxDocument::Data>> resources_;
};

}  // namespace ingot::mlir
