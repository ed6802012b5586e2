#include "plugin/node_trial.h"

#include <algorithm>

#include "base/error.h"
#include "compile/compile.h"
#include "ops/experts.h"
#include "runtime/plan.h"

namespace ingot::plugin {
namespace {

constexpr size_t kSmallestWeights = 1024;

// Packing refuses others, and takes too long to try.
void RequireConstantExperts(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (size_t i = kExpertsUp; node.type == "ingot.Experts" && i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue && !graph.values[node.inputs[i]].is_constant()) {
        throw DataError("the weights of experts must be constants");
      }
    }
  }
}

std::vector<Ort::ConstValueInfo> ValuesMade(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = node.GetOutputs();
  std::erase_if(values, [](Ort::ConstValueInfo value) { return value == nullptr; });
  return values;
}

}  // namespace

TensorInfo NodeTrials::Known(Ort::ConstValueInfo value) const {
  if (const auto found = learnt_.find(value.GetName()); found != learnt_.end())
    return found->second;
  TensorInfo info = InfoOf(value);
  if (info.dtype == DType::kUnknown) throw DataError("{:?} is not a tensor of numbers", info.name);
  return info;
}

Graph NodeTrials::Compiled(Ort::ConstNode node, const Attempt& attempt) const {
  Importer importer(opsets_);
  for (const auto& value : ValuesRead(node)) {
    TensorInfo info = Known(value);
    if (importer.Defines(info.name)) continue;
    if (value.IsConstantInitializer()) {
      const Tensor constant = ConstantOf(value);
      info.shape.emplace(constant.shape().begin(), constant.shape().end());
      if (attempt.with_weights || constant.bytes().size() < kSmallestWeights) {
        importer.AddConstant(info.name, constant);
        continue;
      }
    }
    if (!info.shape && attempt.assumed_rank) info.shape.emplace(*attempt.assumed_rank, "");
    importer.AddInput(info);
  }
  AddNode(importer, node);
  for (const auto& value : ValuesMade(node)) importer.AddOutput(Known(value).name);
  Graph graph = std::move(importer).Finish();
  Optimize(CallingThread(), graph);
  RequireConstantExperts(graph);
  return Plan(std::move(graph)).graph();
}

void NodeTrials::RequireSomeRank(Ort::ConstNode node) const {
  constexpr size_t kHighestRank = 4;
  for (size_t rank = kHighestRank;; --rank) {
    try {
      Compiled(node, {.assumed_rank = rank});
      return;
    } catch (const Error&) {
      if (rank == 0) throw;
    }
  }
}

// A partition is compiled from its inputs alone, so a rank that only the host knows is of no use.
// The host's sizes are, since the passes then follow them through the whole partition.
void NodeTrials::Learn(const TensorInfo& declared, const Value& result) {
  TensorInfo& info = learnt_[declared.name] = {declared.name, declared.dtype};
  if (!result.known()) return;
  const bool is_declared = declared.shape && declared.shape->size() == result.rank();
  info.shape = is_declared ? *declared.shape : std::vector<TensorInfo::Size>(result.rank(), "");
  for (size_t axis = 0; axis < result.rank(); ++axis) {
    if (result.shape[axis].is_concrete()) (*info.shape)[axis] = result.shape[axis].value();
  }
}

void NodeTrials::Try(Ort::ConstNode node) {
  Graph graph;
  try {
    graph = Compiled(node, {});
  } catch (const Error&) {
    graph = Compiled(node, {.with_weights = true});
  }
  const auto lacks_rank = [&](Ort::ConstValueInfo value) { return !Known(value).shape; };
  if (std::ranges::any_of(ValuesRead(node), lacks_rank)) RequireSomeRank(node);

  const std::vector<Ort::ConstValueInfo> outputs = ValuesMade(node);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value& result = graph.values[graph.outputs[i].value];
    if (result.known() && result.dtype != InfoOf(outputs[i]).dtype) {
      throw DataError("output {} would be {}, which the host does not expect", i + 1,
                      Name(result.dtype));
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    Learn(InfoOf(outputs[i]), graph.values[graph.outputs[i].value]);
  }
}

}  // namespace ingot::plugin
