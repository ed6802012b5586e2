#pragma once

#include <onnx/onnx_pb.h>

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/unique_names.h"

namespace ingot::mlir {

// The bodies of operators that ONNX defines by others, each typed for the calls that share it.
class Functions {
 public:
  Functions(bool expands_all, UniqueNames& symbols)
      : expands_all_(expands_all), symbols_(symbols) {}

  bool MayExpand(const onnx::NodeProto& node) const;
  // The reference keeps to its short list inside a body, whatever it was asked.
  void StartWritingBodies() { expands_all_ = false; }
  // Null if the operator has no body. The graph is named as its function will be.
  const onnx::ModelProto* BodyFor(const onnx::NodeProto& node, int opset,
                                  const std::vector<onnx::TypeProto>& inputs,
                                  const std::vector<onnx::TypeProto>& outputs);
  // Writing one may add others.
  const std::deque<onnx::ModelProto>& bodies() const { return bodies_; }

 private:
  bool expands_all_;
  UniqueNames& symbols_;
  std::deque<onnx::ModelProto> bodies_;
  std::map<std::string, const onnx::ModelProto*> by_call_;
};

}  // namespace ingot::mlir
