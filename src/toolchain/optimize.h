#pragma once

// The engine's own rules, as far as they keep a model standard ONNX at its own opset.

#include <string>
#include <vector>

#include "base/threads.h"
#include "toolchain/report.h"
#include "toolchain/stored_model.h"

namespace ingot::toolchain {

struct Pass {
  std::string name;
  std::string description;
  int least_opset;
  std::vector<std::string> rules;
};

const std::vector<Pass>& Passes();

// Finds shapes, folds constants, merges equal nodes and drops unused ones. Every node gets a name.
void CleanUp(Threads& threads, Graph& graph);

// `choices` is the config's `optim`. Returns the nodes that each pass touched.
Json RunPasses(Threads& threads, StoredModel& model, const Json& choices);

}  // namespace ingot::toolchain
