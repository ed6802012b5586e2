#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/threads.h"
#include "graph/graph.h"

namespace ingot {

class Rewriter;

// A value for each output of a node; empty if the rule does not apply.
using Replacement = std::vector<ValueId>;

struct Rule {
  std::string name;
  // The node types that it looks at; all, if there are none.
  std::vector<std::string> types;
  // Must emit nothing when it declines, and must make the graph simpler when it does not.
  std::function<Replacement(Rewriter&, const Node&)> apply;
  // Is also offered a node that its operator refused, whose outputs are then unknown.
  bool repairs = false;
};

using Rules = std::vector<Rule>;
// How often each rule fired.
using RuleCounts = std::map<std::string, int>;

// Folds constants, merges equal nodes and applies the rules until nothing changes. Afterwards each
// value holds what is known of it, and no node is unused.
RuleCounts Rewrite(Threads& threads, Graph& graph, const Rules& rules, RuleCounts so_far = {});

// What lasts from sweep to sweep, and into subgraphs.
struct Rewriting {
  Threads& threads;
  const Rules& rules;
  RuleCounts counts = {};
  // The subgraphs that are rewritten for the inputs that they declare.
  std::set<Subgraph> settled = {};
  // How many more times a subgraph may be rewritten on a guess that turns out wrong. Nested ones
  // would otherwise take exponential time.
  int wrong_guesses_left = 256;
  // Whether a node that its operator refuses stays, with unknown outputs, for a later rewrite.
  bool keeps_refused = false;

  void Run(Graph& graph);
};

// One sweep over a graph, as rules see it. It copies the nodes in order, so all that a node reads
// is already rewritten. What a rule emits is folded and rewritten in its turn; what it replaces
// stays for as long as something else reads it.
class Rewriter final : public Emitter {
 public:
  Rewriter(Rewriting& rewriting, Graph& graph);
  // Returns whether a rule fired.
  bool Sweep();

  const Value& operator[](ValueId id) const { return graph_.values[Given(id)]; }
  // The node that makes a value. Null for inputs and constants, or if it is not of `type`.
  const Node* Producer(ValueId id, std::string_view type = {}) const;
  // The node of `type` that was folded into this constant earlier in the sweep, or null.
  const Node* FoldedFrom(ValueId id, std::string_view type) const;
  // Whether the node is being offered because its operator refused it.
  bool WasRefused(const Node& node) const { return uses_[node.outputs[0]].producer == nullptr; }
  // Never too low, so absorbing a value that has one reader repeats no work.
  int Readers(ValueId id) const { return uses_[Given(id)].readers; }
  // Whether both are known to have the same type and shape.
  bool Alike(ValueId a, ValueId b) const;

  ValueId Constant(Tensor tensor) override;
  std::vector<ValueId> Add(Node node) override;

  // A node that gives these sizes, from the first tensors that had their symbols.
  std::optional<Node> SizesNode(const Shape& sizes) const;
  // `x` under another shape; kNoValue if the shape has a symbol that no earlier tensor has.
  ValueId Reshaped(ValueId x, const Shape& shape);

 private:
  struct Use {
    const Node* producer = nullptr;
    const Node* folded = nullptr;
    ValueId replacement = kNoValue;
    int readers = 0;
  };

  // No shape rule has checked a node with an input of unknown type, so it may lack another.
  static ValueId Given(ValueId id);

  void Visit(Node node);
  bool ApplyRules(const Node& node, bool was_refused);
  void Replace(const Node& node, const Replacement& replacement);
  std::optional<std::string> KeyOf(const Node& node) const;
  void CountReads(const Node& node, int change);
  void NoteSymbols(ValueId id);
  ValueId Resolve(ValueId id) const;

  Rewriting& rewriting_;
  Graph& graph_;
  std::deque<Node> nodes_;
  std::deque<Node> folded_;
  std::vector<Use> uses_;
  std::map<Dim::Symbol, std::pair<ValueId, int64_t>> origins_;
  std::map<std::string, ValueId> computed_;
  int depth_ = 0;
  bool changed_ = false;
};

}  // namespace ingot
