#pragma once

#include <absl/functional/function_ref.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <vector>

#include "base/container.h"
#include "onnx/reader.h"

namespace ingot {

// A model in ONNX's own messages, for work that must keep all that they say. Large tensors are held
// beside the messages, so a model of any size can be checked, converted and copied cheaply.
class OnnxDocument {
 public:
  using Data = Container::Section;

  static OnnxDocument Read(const std::filesystem::path& path, const DataLocator& locate);

  onnx::ModelProto& proto() { return proto_; }
  const onnx::ModelProto& proto() const { return proto_; }
  // Of ONNX's own domain; 0 if the model does not import it.
  int64_t opset() const { return OpsetOf(proto_, ""); }
  static int64_t OpsetOf(const onnx::ModelProto& model, std::string_view domain);

  // The elements of a numeric tensor, as raw data holds them, wherever they are stored.
  Data DataOf(const onnx::TensorProto& tensor) const;
  // The tensor must already have its type and shape.
  void SetData(onnx::TensorProto& tensor, Data data);

  // These are ONNX's own inliner, version converter, checker and shape inference.
  void InlineFunctions();
  void ConvertOpset(int opset);
  void Check() const;
  void InferShapes(bool propagate_data = true);

 private:
  onnx::ModelProto proto_;
  std::vector<Data> held_;
};

// Without the alias "ai.onnx" for the empty domain.
std::string_view CanonicalDomain(std::string_view domain);

// Initializers and attributes, in subgraphs and functions too.
void ForEachTensor(onnx::ModelProto& model, absl::FunctionRef<void(onnx::TensorProto&)> visit);

// Calls libonnx, whose exceptions become errors that begin with `what`.
void CallOnnx(std::string_view what, absl::FunctionRef<void()> call);

}  // namespace ingot
