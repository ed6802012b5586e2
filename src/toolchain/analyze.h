#pragma once

#include "base/threads.h"
#include "toolchain/report.h"
#include "toolchain/stored_model.h"

namespace ingot::toolchain {

// Grades each node, and notes what could be better. Fails if any node is unsupported or unknown.
Report AnalyzeGraph(Threads& threads, const StoredModel& model);

}  // namespace ingot::toolchain
