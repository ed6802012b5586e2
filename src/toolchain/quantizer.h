#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "base/json.h"
#include "graph/graph.h"
#include "toolchain/rounding.h"

namespace ingot::toolchain {

using Names = std::set<std::string>;
// Of activations, by their names.
using Ranges = std::map<std::string, Range>;

// For each channel of an activation, what it is divided by and its weights are multiplied by.
using Balances = std::map<std::string, std::vector<float>>;

// The opset that the config's `quant` needs.
int LeastOpset(const Json& settings);

// Writes a float graph in a lower precision, any number of times, with any of its nodes left in
// float. A converted node's output keeps its name.
class Quantizer {
 public:
  // `graph` is cleaned up, and `settings` is the config's `quant`.
  Quantizer(Graph graph, int opset, Json settings);

  const Graph& graph() const { return graph_; }
  // The nodes that can be converted.
  const Names& candidates() const { return candidates_; }
  // Why each other node of such a type cannot be.
  const std::map<std::string, std::string>& declined() const { return declined_; }
  // The activations whose ranges Apply() needs.
  Names CalibratedTensors();

  // The activations that products read.
  Names ProductInputs() const;

  // Of the dynamic form; before any Apply().
  void SetBalances(Balances balances) { balances_ = std::move(balances); }
  Graph Apply(const Ranges& ranges, const Names& kept_in_float);

 private:
  friend class Conversion;

  Graph Apply(const std::function<Range(const std::string&)>& range_of, const Names& kept_in_float);
  std::optional<std::string> Obstacle(const Node& node) const;

  Graph graph_;
  int opset_;
  Json settings_;
  Names candidates_;
  Balances balances_;
  std::map<std::string, std::string> declined_;
  // Each weight is rounded once, however often it is read and the graph is written.
  std::map<std::pair<ValueId, std::string>, Rounded> rounded_;
};

}  // namespace ingot::toolchain
