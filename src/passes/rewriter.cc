#include "passes/rewriter.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "ingot/interruption.h"
#include "ops/operator.h"
#include "passes/facts.h"
#include "passes/subgraphs.h"

namespace ingot {

RuleCounts Rewrite(Threads& threads, Graph& graph, const Rules& rules, RuleCounts so_far) {
  for (const Rule& rule : rules) so_far.try_emplace(rule.name);
  Rewriting rewriting{threads, rules, std::move(so_far)};
  rewriting.Run(graph);
  return std::move(rewriting.counts);
}

void Rewriting::Run(Graph& graph) {
  // The graph is right after every sweep, so a bound on them can only cost speed.
  constexpr int kMostSweeps = 32;
  for (Value& value : graph.values) {
    if (value.is_constant()) MeasureConstant(value);
  }
  for (const Graph::Port& input : graph.inputs)
    At(input.name, [&] { RequirePossible(graph.values[input.value].shape); });
  graph.RemoveUnused();
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    const size_t before = graph.nodes.size();
    if (!Rewriter(*this, graph).Sweep() && graph.nodes.size() == before) break;
  }
}

Rewriter::Rewriter(Rewriting& rewriting, Graph& graph)
    : rewriting_(rewriting), graph_(graph), uses_(graph.values.size()) {}

bool Rewriter::Sweep() {
  for (const Node& node : graph_.nodes) CountReads(node, 1);
  for (const Graph::Port& output : graph_.outputs) ++uses_[output.value].readers;
  for (const Graph::Port& input : graph_.inputs) NoteSymbols(input.value);
  for (Node& node : graph_.nodes) {
    Interruption::Point();
    const std::string label = node.Label();
    At(label, [&] { Visit(std::move(node)); });
  }
  for (Graph::Port& output : graph_.outputs) output.value = Resolve(output.value);
  graph_.nodes.assign(std::move_iterator(nodes_.begin()), std::move_iterator(nodes_.end()));
  graph_.RemoveUnused();
  return changed_;
}

ValueId Rewriter::Given(ValueId id) {
  if (id == kNoValue) throw DataError("an input is missing");
  return id;
}

void Rewriter::Visit(Node node) {
  for (ValueId& id : node.inputs) id = Resolve(id);
  while (!node.inputs.empty() && node.inputs.back() == kNoValue) node.inputs.pop_back();
  if (const Graph* branch = DecidedBranch(graph_, node)) {
    return Replace(node, Inline(*branch, std::span(node.inputs).subspan(1)));
  }
  FitSubgraphs(rewriting_, graph_, node);
  try {
    Deduce(rewriting_.threads, graph_, node);
  } catch (const Error&) {
    if (ApplyRules(node, /*was_refused=*/true)) return;
    if (!rewriting_.keeps_refused) throw;
  }
  if (graph_.values[node.outputs[0]].is_constant()) {
    const Node& folded = folded_.emplace_back(std::move(node));
    uses_[folded.outputs[0]].folded = &folded;
    return CountReads(folded, -1);
  }

  const Node& kept = nodes_.emplace_back(std::move(node));
  for (const ValueId id : kept.outputs) {
    if (id != kNoValue) uses_[id].producer = &kept;
  }
  if (ApplyRules(kept, /*was_refused=*/false)) return;
  // Exports repeat small computations in every layer.
  if (const auto key = KeyOf(kept)) {
    const auto [twin, is_first] = computed_.try_emplace(*key, kept.outputs[0]);
    if (!is_first) return Replace(kept, {twin->second});
  }
  for (const ValueId id : kept.outputs) NoteSymbols(id);
}

bool Rewriter::ApplyRules(const Node& node, bool was_refused) {
  for (const Rule& rule : rewriting_.rules) {
    if (was_refused && !rule.repairs) continue;
    if (!rule.types.empty() && std::ranges::count(rule.types, node.type) == 0) continue;
    const Replacement replacement = rule.apply(*this, node);
    if (replacement.empty() || replacement[0] == kNoValue) continue;
    Replace(node, replacement);
    ++rewriting_.counts[rule.name];
    return true;
  }
  return false;
}

void Rewriter::Replace(const Node& node, const Replacement& replacement) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kNoValue) continue;
    if (i >= replacement.size() || replacement[i] == kNoValue) {
      throw DataError("output {} is not supported", i + 1);
    }
    uses_[node.outputs[i]].replacement = replacement[i];
    uses_[replacement[i]].readers += uses_[node.outputs[i]].readers;
  }
  CountReads(node, -1);
  changed_ = true;
}

// Equal for nodes that give the same. Small constants count by their contents.
std::optional<std::string> Rewriter::KeyOf(const Node& node) const {
  constexpr size_t kMostBytesCompared = 1024;
  if (node.outputs.size() != 1 || !graph_.values[node.outputs[0]].known()) return std::nullopt;
  const OperatorKind* kind = FindOperator(node.type);
  if (kind == nullptr || kind->traits.is_random || kind->traits.has_bodies) return std::nullopt;
  const auto contents = [](const Tensor& tensor) {
    return fmt::format("{}{}", Operand::Of(tensor), AsText(tensor.bytes()));
  };
  std::string key = fmt::format("{} {}", node.type, node.opset);
  for (const ValueId id : node.inputs) {
    const bool is_small = id != kNoValue && graph_.values[id].is_constant() &&
                          graph_.values[id].bytes() <= kMostBytesCompared;
    key += is_small ? " " + contents(graph_.values[id].constant) : fmt::format(" %{}", id);
  }
  for (const auto& [name, attribute] : node.attributes) {
    key += fmt::format(" {:?}=", name) + std::visit(
                                             [&]<class T>(const T& value) {
                                               if constexpr (std::is_same_v<T, Tensor>) {
                                                 return contents(value);
                                               } else if constexpr (std::is_same_v<T, Subgraph>) {
                                                 return fmt::format("{}", fmt::ptr(value.get()));
                                               } else {
                                                 return fmt::format("{}", std::tuple(value));
                                               }
                                             },
                                             attribute);
  }
  return key;
}

void Rewriter::CountReads(const Node& node, int change) {
  for (const ValueId id : node.inputs) {
    if (id != kNoValue) uses_[id].readers += change;
  }
}

void Rewriter::NoteSymbols(ValueId id) {
  if (id == kNoValue) return;
  const Shape& shape = graph_.values[id].shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis].is_symbol()) origins_.try_emplace(shape[axis].symbols()[0], id, axis);
  }
}

ValueId Rewriter::Resolve(ValueId id) const {
  return id == kNoValue || uses_[id].replacement == kNoValue ? id : uses_[id].replacement;
}

const Node* Rewriter::Producer(ValueId id, std::string_view type) const {
  const Node* node = id == kNoValue ? nullptr : uses_[id].producer;
  return node != nullptr && (type.empty() || node->type == type) ? node : nullptr;
}

const Node* Rewriter::FoldedFrom(ValueId id, std::string_view type) const {
  const Node* node = id == kNoValue ? nullptr : uses_[id].folded;
  return node != nullptr && node->type == type ? node : nullptr;
}

bool Rewriter::Alike(ValueId a, ValueId b) const {
  const Value& first = (*this)[a];
  const Value& second = (*this)[b];
  return first.known() && first.dtype == second.dtype && first.shape == second.shape;
}

ValueId Rewriter::Constant(Tensor tensor) {
  const ValueId id = graph_.Constant(std::move(tensor));
  MeasureConstant(graph_.values[id]);
  uses_.emplace_back();
  return id;
}

std::vector<ValueId> Rewriter::Add(Node node) {
  for (ValueId& id : node.outputs) id = id == kNoValue ? id : graph_.NewValue();
  uses_.resize(graph_.values.size());
  std::vector<ValueId> outputs = node.outputs;
  CountReads(node, 1);
  // Rules that undo each other would otherwise overflow the stack.
  constexpr int kMostDepth = 200;
  if (depth_ == kMostDepth) throw RunError("the optimiser does not settle on {}", node.Label());
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };
  Visit(std::move(node));
  for (ValueId& id : outputs) id = Resolve(id);
  return outputs;
}

std::optional<Node> Rewriter::SizesNode(const Shape& sizes) const {
  Node node{.type = "ingot.Sizes"};
  std::vector<int64_t> terms;
  for (const Dim& size : sizes) {
    terms.insert(terms.end(), {size.offset(), size.scale()});
    for (const Dim::Symbol symbol : size.symbols()) {
      if (symbol == 0) {
        terms.insert(terms.end(), {-1, -1});
        continue;
      }
      const auto origin = origins_.find(symbol);
      if (origin == origins_.end()) return std::nullopt;
      const auto [source, axis] = origin->second;
      if (std::ranges::count(node.inputs, source) == 0) node.inputs.push_back(source);
      terms.insert(terms.end(),
                   {std::ranges::find(node.inputs, source) - node.inputs.begin(), axis});
    }
  }
  node.attributes["terms"] = terms;
  return node;
}

ValueId Rewriter::Reshaped(ValueId x, const Shape& shape) {
  if ((*this)[x].known() && (*this)[x].shape == shape) return x;
  const std::optional<Sizes> concrete = Concrete(shape);
  const std::optional<Node> reader = SizesNode(shape);
  if (!reader) return kNoValue;
  const ValueId sizes = concrete ? Ints({concrete->begin(), concrete->end()})
                                 : Emit(reader->type, reader->inputs, reader->attributes);
  return Emit("Reshape", {x, sizes}, {{"allowzero", 1}});
}

}  // namespace ingot
