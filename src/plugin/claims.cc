#include "plugin/claims.h"

#include <map>
#include <set>

#include "base/error.h"
#include "plugin/context_node.h"
#include "plugin/node_trial.h"

namespace ingot::plugin {
namespace {

bool CanTake(NodeTrials& trials, Ort::ConstNode node, const Ort::Logger& logger) {
  if (!node.GetEpName().empty()) return false;
  try {
    trials.Try(node);
    return true;
  } catch (const std::exception& error) {
    const std::string message = fmt::format("ingot leaves {} {:?} to other providers: {}",
                                            node.GetOperatorType(), node.GetName(), error.what());
    ORT_CXX_LOG(logger, ORT_LOGGING_LEVEL_INFO, message.c_str());
    return false;
  }
}

}  // namespace

// A node's stage counts the times that a path to it has gone from our nodes to others. No path then
// leaves a stage's nodes and returns to them.
std::vector<std::vector<const OrtNode*>> Claims(Ort::ConstGraph graph, const Ort::Logger& logger) {
  // Control flow is taken whole, from the main graph. Claims inside it would prevent that, and
  // some hosts give them clashing names.
  if (graph.GetParentNode() != nullptr) return {};

  struct Origin {
    size_t stage;
    bool is_ours;
  };
  std::unordered_map<std::string, Origin> origins;
  std::map<size_t, std::vector<const OrtNode*>> stages;
  std::set<size_t> read_outside;
  std::vector<std::vector<const OrtNode*>> claims;
  NodeTrials trials(graph);
  for (const auto& node : graph.GetNodes()) {
    const bool is_context = IsOurContext(node);
    Origin own{0, !is_context && CanTake(trials, node, logger)};
    std::vector<Origin> sources;
    for (const auto& value : ValuesRead(node)) {
      const auto origin = origins.find(value.GetName());
      if (origin == origins.end()) continue;
      const auto [stage, is_ours] = sources.emplace_back(origin->second);
      own.stage = std::max(own.stage, stage + (is_ours && !own.is_ours ? 1 : 0));
    }
    for (const auto& [stage, is_ours] : sources) {
      if (is_ours && stage != own.stage) read_outside.insert(stage);
    }
    for (const auto& value : node.GetOutputs()) {
      if (value == nullptr) continue;
      origins[value.GetName()] = own;
      if (own.is_ours && value.IsGraphOutput()) read_outside.insert(own.stage);
    }
    if (is_context) claims.push_back({node});
    if (own.is_ours) stages[own.stage].push_back(node);
  }
  // A partition must have an output.
  for (const size_t stage : read_outside) claims.push_back(std::move(stages[stage]));
  return claims;
}

}  // namespace ingot::plugin
