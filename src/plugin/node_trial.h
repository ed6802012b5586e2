#pragma once

#include <string>
#include <unordered_map>

#include "plugin/view.h"

namespace ingot::plugin {

// Finds which nodes are certain to compile, by compiling each alone. They must be tried in order,
// because what one trial learns of its outputs serves the next.
class NodeTrials {
 public:
  explicit NodeTrials(Ort::ConstGraph graph) : opsets_(OpsetsOf(graph)) {}

  // Throws the reason why the node cannot be taken.
  void Try(Ort::ConstNode node);

 private:
  struct Attempt {
    // Folding large constants takes time, so at first they stand as inputs.
    bool with_weights = false;
    // For inputs whose rank is unknown, and whose types would otherwise go unchecked.
    std::optional<size_t> assumed_rank = {};
  };

  TensorInfo Known(Ort::ConstValueInfo value) const;
  Graph Compiled(Ort::ConstNode node, const Attempt& attempt) const;
  void RequireSomeRank(Ort::ConstNode node) const;
  void Learn(const TensorInfo& declared, const Value& result);

  Opsets opsets_;
  std::unordered_map<std::string, TensorInfo> learnt_;
};

}  // namespace ingot::plugin
