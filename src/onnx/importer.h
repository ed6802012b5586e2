#pragma once

// Builds a graph from parts that refer to each other by name, as ONNX's do. Files and ONNX
// Runtime's graph view both come in through here.

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "ingot/signature.h"

namespace ingot {

// By domain.
using Opsets = std::map<std::string, int64_t, std::less<>>;

// "Add", or "com.microsoft.Gelu".
std::string QualifiedType(std::string_view domain, std::string_view type);

class Importer;

struct NamedNode {
  std::string domain;
  std::string type;
  std::string name;
  // An empty name is an input or output that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes = {};
  // By attribute name. Each comes from Nested() of the importer that gets this node.
  std::map<std::string, std::unique_ptr<Importer>> subgraphs = {};
};

class Importer {
 public:
  explicit Importer(const Opsets& opsets);
  // For a subgraph, which may read whatever this graph has defined so far.
  std::unique_ptr<Importer> Nested();

  // In this graph itself, not in an outer one.
  bool Defines(const std::string& name) const { return ids_.contains(name); }
  bool IsOmitted(const std::string& name) { return Lookup(name) == kNoValue; }
  void AddInput(const TensorInfo& info);
  // Makes a name stand for an optional input that is left out.
  void Omit(const std::string& name) { ids_.emplace(name, kNoValue); }
  void AddConstant(const std::string& name, Tensor tensor);
  // Each after those whose outputs it reads.
  void AddNode(NamedNode node);
  // Adds the nodes of a function's body, which has an input for each that the call does not omit.
  void AddCall(const NamedNode& call, const Graph& body);
  void AddOutput(const std::string& name);

  Graph Finish() && { return std::move(graph_); }

 private:
  void Bind(const std::string& name, ValueId id);
  ValueId Define(const std::string& name);
  ValueId Lookup(const std::string& name);
  Dim DimOf(const TensorInfo::Size& size);
  void CloseSubgraphs(NamedNode& named, Node& node);

  Opsets opsets_;
  Importer* outer_ = nullptr;
  Graph graph_;
  std::unordered_map<std::string, ValueId> ids_;
  std::map<ValueId, ValueId> captured_;  // From an outer value to its stand-in here.
  std::map<std::string, Dim> symbols_;
};

}  // namespace ingot
