#pragma once

#include "ingot/server.h"

namespace CLI {
class App;
}

namespace ingot::cli {

struct Options;
class Console;

void ServeCommand(const Options& options, Console& console);

// The arguments that only `serve` has.
void AddServeFlags(CLI::App& app, ServerOptions& options);

}  // namespace ingot::cli
