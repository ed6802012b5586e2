#pragma once

// Walks ONNX's messages into an Importer.

#include <onnx/onnx_pb.h>

#include "onnx/importer.h"
#include "onnx/reader.h"
#include "onnx/tensors.h"

namespace ingot {

TensorInfo InfoOf(const onnx::ValueInfoProto& proto);

template <class Proto>
Opsets OpsetsOf(const Proto& proto) {
  Opsets opsets;
  for (const auto& opset : proto.opset_import()) opsets[opset.domain()] = opset.version();
  return opsets;
}

using Initializers = std::vector<std::pair<std::string, Tensor>>;
// `weights` are more initializers of the main graph. It takes the bytes of the message's tensors.
OnnxModel ReadOnnx(onnx::ModelProto& proto, const DataLocator& locate, Initializers weights);

// It takes the bytes of the tensors that it reads.
class ProtoReader {
 public:
  explicit ProtoReader(DataLocator locate = {}) : tensors_(std::move(locate)) {}

  // Nodes of its type are then replaced by its body. It must outlive the reader.
  void Declare(const onnx::FunctionProto& function);
  void ReadGraph(onnx::GraphProto& proto, Importer& importer);
  // The body for one call, with an input for each that is `given`.
  Graph ReadFunction(onnx::FunctionProto function, const Attributes& arguments,
                     const std::vector<bool>& given);

 private:
  std::optional<Attribute> ReadAttribute(onnx::AttributeProto& proto);
  void ReadNode(onnx::NodeProto& proto, Importer& importer);

  TensorReader tensors_;
  std::map<std::pair<std::string, std::string>, const onnx::FunctionProto*> functions_;
  std::vector<Attributes> arguments_;  // Of each function that is being read, innermost last.
  size_t inlined_nodes_ = 0;
  size_t inlined_bytes_ = 0;
  size_t open_graphs_ = 0;
};

}  // namespace ingot
