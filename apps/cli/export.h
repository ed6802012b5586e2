#pragma once

#include "ingot/export.h"

namespace CLI {
class App;
}

namespace ingot::cli {

// The flags that only `export` has.
void AddExportFlags(CLI::App& app, ExportOptions& options);

}  // namespace ingot::cli
