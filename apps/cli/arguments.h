#pragma once

#include "console.h"
#include "options.h"

namespace ingot::cli {

using Command = void (*)(const Options&, Console&);

// Returns the command to run, or null once it has printed help or the version. If it throws,
// `options.format` is still set, so that the error can be reported in that format.
Command ParseArguments(int argc, char** argv, Options& options);

}  // namespace ingot::cli
