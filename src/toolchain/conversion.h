#pragma once

// One writing of a graph in a lower precision: what all forms share, and the forms.

#include "toolchain/quantizer.h"

namespace ingot::toolchain {

class Conversion final : public Emitter {
 public:
  struct Constants {
    ValueId values;
    ValueId scale;
    ValueId zero;
  };

  Conversion(Quantizer& quantizer, const Names& kept_in_float);

  const Value& operator[](ValueId id) const { return graph.values[id]; }
  bool Converts(const Node& node) const;
  Levels WeightLevels() const;
  // Empty if the activation has none.
  std::span<const float> BalanceOf(ValueId id) const;

  // Calls `write` with each node of the float graph. What it adds is named after that node.
  void ForEachNode(const std::function<void(Node)>& write);
  ValueId Constant(Tensor tensor) override { return graph.Constant(std::move(tensor)); }
  std::vector<ValueId> Add(Node node) override;
  // Adds a node as it is.
  void Keep(Node node) { graph.nodes.push_back(std::move(node)); }
  // Makes the node that was added last give the output of the float node.
  void Conclude();

  // What `round` makes of a weight. `layout` tells the ways of rounding one weight apart.
  Constants Weights(ValueId weights, const std::string& layout,
                    const std::function<Rounded()>& round);
  Constants Store(ValueId weights, const Rounded& rounded);
  // A Gather of rows from an int8 table with a scale for each.
  void WriteLookup(const Node& node);

  const Json& settings;
  const Graph& original;
  Graph graph;

 private:
  Quantizer& quantizer_;
  const Names& kept_in_float_;
  const Node* current_ = nullptr;
  std::map<std::pair<ValueId, std::string>, Constants> stored_;
};

void WriteDynamic(Conversion& out);
void WriteBlocks(Conversion& out);
void WriteHalves(Conversion& out);
void WriteStatic(Conversion& out, const std::function<Range(const std::string&)>& range_of);

// The operators that WriteHalves() can convert.
const Names& HalfOperators();

}  // namespace ingot::toolchain
