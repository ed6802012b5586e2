#pragma once

#include <vector>

#include "plugin/host.h"

namespace ingot::plugin {

// The nodes that can be taken, in as few partitions as keep the graph acyclic. Each context node
// of ours is a partition by itself. Logs why each other node is left to the host.
std::vector<std::vector<const OrtNode*>> Claims(Ort::ConstGraph graph, const Ort::Logger& logger);

}  // namespace ingot::plugin
