#pragma once

#include <string>

#include "base/json.h"
#include "graph/graph.h"
#include "models/checkpoint.h"

namespace ingot {

// The pieces that transformer families are made of. A `module` is a path in the checkpoint, such as
// "encoder.layer.0.output.dense". Blocks are emitted plainly, and the passes fuse them.
class Blocks {
 public:
  Blocks(const Json& config, const Checkpoint& checkpoint);

  const Json& config() const { return config_; }
  Graph& graph() { return graph_; }
  // A checkpoint with a head keeps its encoder under a prefix, as in "bert.". Returns `prefix` if
  // `tensor` is found under it, and nothing otherwise.
  std::string PrefixOf(const std::string& tensor, const std::string& prefix) const;

  // An int64 input of shape [batch, length].
  ValueId TokenInput(const std::string& name);
  // 0, 1, 2 and so on, as [1, length]; `most` is the longest length.
  ValueId Positions(ValueId tokens, int64_t most);
  // Hides the keys whose mask is 0, as [batch, 1, 1, length].
  ValueId KeyBias(ValueId mask);

  ValueId Embedding(const std::string& module, ValueId indices);
  ValueId Linear(const std::string& module, ValueId x);
  ValueId LayerNorm(const std::string& module, ValueId x, float epsilon);
  // By the name that transformers' configs give it.
  ValueId Activation(const std::string& name, ValueId x);
  ValueId Add(ValueId a, ValueId b) { return graph_.Emit("Add", {a, b}); }

 private:
  // Early checkpoints call a norm's weight and bias "gamma" and "beta".
  ValueId Weight(const std::string& module);
  ValueId BiasIfAny(const std::string& module);

  const Json& config_;
  const Checkpoint& checkpoint_;
  Graph graph_;
  Shape token_shape_{Dim::Unknown(), Dim::Unknown()};
};

}  // namespace ingot
