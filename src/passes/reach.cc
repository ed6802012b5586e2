#include "passes/reach.h"

#include <algorithm>
#include <map>

#include "ops/attention.h"
#include "ops/operator.h"

namespace ingot {
namespace {

class Analysis {
 public:
  Analysis(const Graph& graph, const Dim& length) : graph_(graph), length_(length) {}

  std::optional<size_t> Run() {
    for (const Graph::Port& input : graph_.inputs) {
      if (HasRowPerToken(input.value)) reaches_[input.value] = 0;
    }
    for (const Node& node : graph_.nodes) {
      const ValueId result = node.outputs[0];
      if (!graph_.values[result].known()) continue;
      if (DependsOnlyOnSizes(node)) {
        positional_.resize(graph_.values.size());
        positional_[result] = true;
      } else if (const auto reach = HasRowPerToken(result) ? ReachOf(node) : std::nullopt) {
        reaches_[result] = *reach;
      }
    }
    size_t furthest = 0;
    for (const Graph::Port& output : graph_.outputs) {
      if (!reaches_.contains(output.value)) return std::nullopt;
      furthest = std::max(furthest, reaches_[output.value]);
    }
    return furthest;
  }

 private:
  // Whether a value is [1, ..., 1, length, fixed sizes]. Returns the number of those sizes.
  std::optional<size_t> RowRank(ValueId id) const {
    const Shape& shape = graph_.values[id].shape;
    const auto* axis = std::ranges::find_if(shape, [](const Dim& dim) { return dim != 1; });
    if (axis == shape.end() || *axis != length_ || !Count({axis + 1, shape.end()}).is_concrete())
      return std::nullopt;
    return shape.end() - axis - 1;
  }
  bool HasRowPerToken(ValueId id) const { return RowRank(id).has_value(); }

  bool IsFixed(ValueId id) const { return id == kNoValue || graph_.values[id].is_constant(); }
  bool IsPositional(ValueId id) const { return id < std::ssize(positional_) && positional_[id]; }

  bool DependsOnlyOnSizes(const Node& node) const {
    return FindOperator(node.type)->traits.reads_shapes_only ||
           std::ranges::all_of(node.inputs,
                               [&](ValueId id) { return IsFixed(id) || IsPositional(id); });
  }

  // How many leading inputs an output row is made from, one row of each; 0 if it is not so simple.
  size_t RowInputs(const Node& node) const {
    const Traits& traits = FindOperator(node.type)->traits;
    const size_t row_rank = RowRank(node.outputs[0]).value();
    if (traits.is_view) return 1;
    if (node.type == "Gather") return node.Int("axis", 0) == 0 && IsFixed(node.inputs[0]) ? 2 : 0;
    if (node.type == "ingot.Attention") return node.inputs.size();
    // Rotary positions change a score only by the distance between its two tokens.
    if (node.type == "ingot.Rotary")
      return IsPositional(node.inputs[1]) && IsPositional(node.inputs[2]) ? 1 : 0;
    const bool on_last_axis =
        (traits.row_inputs != 0 || node.type == "ingot.Dequantize" || node.type == "Softmax") &&
        node.Int("axis", node.opset < 13 ? 1 : -1) == -1 && row_rank > 0;
    return traits.elementwise || on_last_axis ? node.inputs.size() : 0;
  }

  std::optional<size_t> ReachOf(const Node& node) const {
    const size_t count = RowInputs(node);
    if (count == 0) return std::nullopt;
    size_t reach = 0;
    for (const ValueId id : std::span(node.inputs).first(count)) {
      if (IsFixed(id)) continue;
      if (!reaches_.contains(id)) return std::nullopt;
      reach = std::max(reach, reaches_.at(id));
    }
    if (node.type != "ingot.Attention") return reach;
    const auto [before, after] = AttentionSettings::From(node).band;
    if (node.input(3) != kNoValue || std::max(before, after) == kernels::Band::kUnlimited)
      return std::nullopt;
    return reach + std::max(before, after);
  }

  const Graph& graph_;
  Dim length_;
  std::map<ValueId, size_t> reaches_;
  std::vector<bool> positional_;
};

}  // namespace

std::optional<size_t> Reach(const Graph& graph) {
  if (graph.inputs.empty()) return std::nullopt;
  const Shape& shape = graph.values[graph.inputs[0].value].shape;
  if (shape.size() != 2 || shape[1].is_concrete()) return std::nullopt;
  return Analysis(graph, shape[1]).Run();
}

}  // namespace ingot
