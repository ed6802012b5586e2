#pragma once

#include "runtime/plan.h"
#include "toolchain/commands.h"
#include "toolchain/difference.h"
#include "toolchain/source.h"

namespace ingot::toolchain {

// The milliseconds of each run after the warm-up. It takes the feeds in turn.
Statistics TimeRuns(Threads& threads, const Plan& plan, const std::vector<Feed>& feeds,
                    const Request& request);

// Runs apart from the timed ones, since watching costs time.
Table OperatorTimes(Threads& threads, const Plan& plan, const std::vector<Feed>& feeds,
                    std::string title, Json& data);

// Size, speed and similarity of a built model and its source, its time per operator and its error
// per layer, on the built-in inputs.
std::vector<Table> SideBySide(Source& source, const StoredModel& built, const Json& config);

}  // namespace ingot::toolchain
