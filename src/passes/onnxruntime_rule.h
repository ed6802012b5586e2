#pragma once

#include "passes/rewriter.h"

namespace ingot {

// A rule for operators of the domain com.microsoft. They gain attributes without a new version, so
// it refuses any that is not `known`. That lists names, and "name=value" where only that value is.
Rule OnnxRuntimeRule(std::string name, std::vector<std::string> types, std::string_view known,
                     Replacement (*apply)(Rewriter&, const Node&));

}  // namespace ingot
