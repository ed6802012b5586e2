#pragma once

#include "console.h"
#include "options.h"

namespace ingot::cli {

void RunCommand(const Options& options, Console& console);
void RunTensorsCommand(const Options& options, Console& console);
void RedactCommand(const Options& options, Console& console);
void DownloadCommand(const Options& options, Console& console);
void ExportCommand(const Options& options, Console& console);

}  // namespace ingot::cli
