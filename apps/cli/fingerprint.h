#pragma once

#include <optional>

#include "base/json.h"
#include "job.h"
#include "options.h"

namespace ingot::cli {

// What the results of a run depend on, under "input", "options" and "model". Nothing if the input
// is a pipe, which cannot be compared or read again.
std::optional<Json> Fingerprint(const Options& options, Format format, const ModelInfo& model,
                                const Job& job);

}  // namespace ingot::cli
