// Removes chains of reshapes and transposes that leave the elements in their order.

#include "passes/layout.h"

#include <algorithm>

#include "ops/movement.h"
#include "ops/operator.h"
#include "passes/rules.h"

namespace ingot {
namespace {

// One loop of the nest that reads a tensor's elements, in order, from the start of a chain.
struct Loop {
  Dim size;
  Dim stride;

  bool operator==(const Loop&) const = default;
};

// Outermost first. Reshapes do not change it.
using Nest = std::vector<Loop>;

Nest Merged(const Nest& loops) {
  Nest merged;
  for (const Loop& loop : loops) {
    if (loop.size == 1) continue;
    if (!merged.empty() && merged.back().stride == loop.size * loop.stride) {
      merged.back() = {merged.back().size * loop.size, loop.stride};
    } else {
      merged.push_back(loop);
    }
  }
  return merged;
}

// Nothing if an axis of `shape` does not cover a whole number of loops or of parts of one.
std::optional<Nest> Reordered(Nest loops, const Shape& shape, const Sizes& order) {
  std::vector<Nest> axes(shape.size());
  auto next = loops.begin();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (Dim left = shape[axis]; left != 1;) {
      if (next == loops.end()) return std::nullopt;
      if (const auto outer = Dim::Quotient(left, next->size)) {
        axes[axis].push_back(*next++);
        left = *outer;
      } else if (const auto inner = Dim::Quotient(next->size, left)) {
        axes[axis].push_back({left, next->stride * *inner});
        next->size = *inner;
        left = 1;
      } else {
        return std::nullopt;
      }
    }
  }
  if (next != loops.end()) return std::nullopt;
  Nest result;
  for (const int64_t axis : order)
    result.insert(result.end(), axes[axis].begin(), axes[axis].end());
  return Merged(result);
}

Nest Dense(const Shape& shape) { return Merged({{Count(shape), 1}}); }

std::optional<Nest> NestAfter(const Rewriter& graph, std::span<const Node* const> chain) {
  std::optional<Nest> loops = Dense(graph[chain.back()->inputs[0]].shape);
  for (auto node = chain.rbegin(); node != chain.rend() && loops; ++node) {
    if ((*node)->type != "Transpose") continue;
    const Shape& shape = graph[(*node)->inputs[0]].shape;
    loops = Reordered(*loops, shape, Permutation((*node)->Ints("perm"), shape.size()));
  }
  return loops;
}

Replacement ShortenChain(Rewriter& graph, const Node& node) {
  std::vector<const Node*> chain = LayoutChain(graph, node.outputs[0]);
  for (; !chain.empty(); chain.pop_back()) {
    const std::optional<Nest> loops = NestAfter(graph, chain);
    if (!loops || loops->size() > 1) continue;
    const ValueId source = chain.back()->inputs[0];
    if (graph.Alike(source, node.outputs[0])) return {source};
    if (chain.size() == 1 && node.type != "Transpose") break;
    return {graph.Reshaped(source, graph[node.outputs[0]].shape)};
  }
  return {};
}

}  // namespace

std::vector<const Node*> LayoutChain(const Rewriter& graph, ValueId value) {
  constexpr size_t kLongestChain = 10;
  std::vector<const Node*> chain;
  for (const Node* link = graph.Producer(value); link != nullptr && chain.size() < kLongestChain;
       link = graph.Producer(link->inputs[0])) {
    if (!graph[link->outputs[0]].known()) break;
    const OperatorKind* kind = FindOperator(link->type);
    if (link->type != "Transpose" && (kind == nullptr || !kind->traits.is_view)) break;
    chain.push_back(link);
  }
  return chain;
}

bool ReordersAs(const Rewriter& graph, std::span<const Node* const> chain, const Sizes& order) {
  const Shape& shape = graph[chain.back()->inputs[0]].shape;
  const std::optional<Nest> loops = NestAfter(graph, chain);
  return loops && loops == Reordered(Dense(shape), shape, order);
}

Rules LayoutRules() {
  return {{"layout", {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}, ShortenChain}};
}

}  // namespace ingot
