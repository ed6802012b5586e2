#pragma once

#include <string>

#include "graph/graph.h"
#include "models/checkpoint.h"
#include "models/rotary_speeds.h"
#include "ops/attention.h"

namespace ingot {

// Cosines and sines, each [1, length, head size], or half as wide if they turn neighbours.
struct Angles {
  ValueId cosines;
  ValueId sines;
  bool turn_neighbours = false;
};

// The pieces that transformer families are made of. A `module` is a path in the checkpoint, such as
// "encoder.layer.0.output.dense". Blocks are emitted plainly, and the passes fuse them.
class Blocks {
 public:
  // Tables that depend on the length are made for `most_tokens`.
  Blocks(const Checkpoint& checkpoint, Graph& graph, int64_t most_tokens = 0)
      : checkpoint_(checkpoint), graph_(graph), most_tokens_(most_tokens) {}

  Graph& graph() { return graph_; }
  int64_t most_tokens() const { return most_tokens_; }
  bool Has(const std::string& module) const { return checkpoint_.HasAnyUnder(module + "."); }
  // A checkpoint with a head keeps its encoder in a module, such as "bert". Returns that with a dot
  // after it if there is one, and nothing otherwise.
  std::string Root(const std::string& module) const { return Has(module) ? module + "." : ""; }

  // The graph's int64 inputs of shape [batch, length], each added on first use.
  ValueId Ids() { return Input("input_ids"); }
  ValueId Types() { return Input("token_type_ids"); }
  ValueId Mask() { return Input("attention_mask"); }
  // The mask as floats, [batch, length, 1].
  ValueId RowMask();
  // Hides the keys whose mask is 0, as [batch, 1, 1, length].
  ValueId KeyBias();
  // 0, 1, 2 and so on, as [1, length].
  ValueId Positions();
  // The same, but counted from one past the padding's id, and skipping tokens with that id.
  ValueId PositionsPastPadding(int64_t padding);
  Angles RotaryAngles(int64_t head_size, float base);
  Angles NeighbourAngles(const RotarySpeeds& speeds);

  // A tensor by its full name.
  ValueId Stored(const std::string& name) { return graph_.Constant(checkpoint_.Stored(name)); }
  ValueId Floats(const std::string& name) { return graph_.Constant(checkpoint_.Floats(name)); }
  // Early checkpoints call a norm's weight and bias "gamma" and "beta".
  ValueId Weight(const std::string& module);
  ValueId BiasIfAny(const std::string& module);

  ValueId Embedding(const std::string& module, ValueId indices);
  ValueId Linear(const std::string& module, ValueId x);
  // Only the outputs from `first` to `end`, of a module that holds several products.
  ValueId LinearPart(const std::string& module, ValueId x, int64_t first, int64_t end);
  // A Linear, then the activation.
  ValueId Dense(const std::string& module, const std::string& activation, ValueId x);
  ValueId LayerNorm(const std::string& module, ValueId x, float epsilon);
  ValueId RmsNorm(const std::string& module, ValueId x, float epsilon);
  // By the name that transformers' configs give it.
  ValueId Activation(const std::string& name, ValueId x);
  ValueId Rotate(ValueId x, const Angles& angles);
  ValueId Attend(const AttentionSettings& settings, ValueId queries, ValueId keys, ValueId values,
                 ValueId bias, ValueId sinks = kNoValue);
  // Rotary attention whose queries, keys and values all come from one module, in that order.
  ValueId AttendJoined(const std::string& module, AttentionSettings settings, ValueId x,
                       const Angles& angles, ValueId bias);
  // A logit for each token of the vocabulary. What `decoder` lacks is tied: its weights to the
  // module `embeddings`, and its bias to that of the module `owner`.
  ValueId Vocabulary(const std::string& decoder, const std::string& embeddings,
                     const std::string& owner, ValueId x);

  ValueId Add(ValueId a, ValueId b) { return graph_.Emit("Add", {a, b}); }
  ValueId Multiply(ValueId a, ValueId b) { return graph_.Emit("Mul", {a, b}); }
  ValueId Slice(ValueId x, int64_t axis, int64_t first, int64_t end);
  // These two turn [batch, length, columns] into [batch, columns].
  ValueId FirstRow(ValueId x) { return graph_.Emit("Gather", {x, graph_.Int(0)}, {{"axis", 1}}); }
  ValueId MeanRow(ValueId x);

 protected:
  // Names the newest node, for plans and exports.
  ValueId Named(const std::string& module, ValueId newest);

 private:
  ValueId Input(const std::string& name);
  // The rows of a [1, most_tokens, ...] table that the input's length needs.
  ValueId ForThisLength(ValueId table);

  const Checkpoint& checkpoint_;
  Graph& graph_;
  int64_t most_tokens_;
  Shape token_shape_{Dim::Unknown(), Dim::Unknown()};
};

// Heads of one size, with scores scaled by its inverse square root.
AttentionSettings Heads(int64_t count, int64_t size);

}  // namespace ingot
