#include "passes/prune_rows.h"

#include "ops/attention.h"
#include "ops/operator.h"
#include "passes/shorthands.h"

namespace ingot {
namespace {

enum class Read { kNothing, kFirstRow, kLastRow, kAll };

Read RowPicked(const Graph& graph, const Node& node) {
  if (node.type != "Gather" || !graph.values[node.outputs[0]].known()) return Read::kAll;
  const Value& rows = graph.values[node.inputs[0]];
  const auto index = graph.values[node.inputs[1]].Number();
  if (rows.rank() != 3 || node.Int("axis", 0) != 1 || rows.shape[1].Least() < 1) return Read::kAll;
  return index == 0 ? Read::kFirstRow : index == -1 ? Read::kLastRow : Read::kAll;
}

// A mask of the inputs whose rows match the output's one for one, when no others have rows.
uint32_t MatchingRows(const Graph& graph, const Node& node, Read read) {
  const Value& result = graph.values[node.outputs[0]];
  if (result.rank() != 3 || node.outputs.size() != 1) return 0;
  if (node.type == "ingot.Attention") {
    // The row that is kept becomes row 0, so the band must not depend on where it stood.
    const kernels::Band band = AttentionSettings::From(node).band;
    const bool sees_all =
        band.before == kernels::Band::kUnlimited && band.after == kernels::Band::kUnlimited;
    return node.input(3) == kNoValue && (read == Read::kFirstRow || sees_all) ? 1 : 0;
  }
  const Traits& traits = FindOperator(node.type)->traits;
  if (!traits.elementwise && (traits.row_inputs == 0 || node.Int("axis", -1) != -1)) return 0;
  uint32_t mask = 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    const Value& input = graph.values[node.inputs[i]];
    if (traits.elementwise ? input.rank() <= 1 : !Traits::Has(traits.row_inputs, i)) continue;
    if (i >= 31 || input.rank() != 3 || input.shape[1] != result.shape[1]) return 0;
    mask |= 1U << i;
  }
  return mask;
}

}  // namespace

void PruneRows(Graph& graph) {
  std::vector<Read> reads(graph.values.size(), Read::kNothing);
  for (const Graph::Port& output : graph.outputs) reads[output.value] = Read::kAll;
  std::vector<uint32_t> narrowed(graph.nodes.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    Read& result = reads[node.outputs[0]];
    if (result != Read::kAll) narrowed[index] = MatchingRows(graph, node, result);
    if (narrowed[index] == 0) result = Read::kAll;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      const Read read = Traits::Has(narrowed[index], i) ? result
                        : i == 0                        ? RowPicked(graph, node)
                                                        : Read::kAll;
      Read& so_far = reads[node.inputs[i]];
      so_far = so_far == Read::kNothing || so_far == read ? read : Read::kAll;
    }
  }

  // Indices 0 and -1 both pick a single row, so the Gathers stay, and a second cut changes nothing.
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (size_t index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    const bool first = reads[node.outputs[0]] == Read::kFirstRow;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!Traits::Has(narrowed[index], i)) continue;
      node.inputs[i] = Sliced(graph, node.inputs[i], 1, first ? 0 : -1, first ? 1 : INT64_MAX);
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace ingot
