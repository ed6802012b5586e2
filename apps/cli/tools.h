#pragma once

// The commands of the toolchain: their flags, and how their reports are printed.

#include "console.h"
#include "options.h"

namespace CLI {
class App;
}

namespace ingot::cli {

// Whichever of them is given fills in `options.tool`.
void AddTools(CLI::App& app, Options& options);
void ToolCommand(const Options& options, Console& console);

// A check failed, and the report that says so is printed already.
struct FailedCheck {};

}  // namespace ingot::cli
