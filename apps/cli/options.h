#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/export.h"
#include "ingot/loading.h"
#include "ingot/server.h"
#include "ingot/tasks.h"

namespace ingot::cli {

enum class Format { kText, kJson, kJsonLines, kNpy, kNpz };

struct Tool;

// The command line, as typed.
struct Options {
  std::string model;
  LoadOptions loading;
  std::optional<Format> format;
  std::string output;
  bool quiet = false;
  bool verbose = false;
  bool no_color = false;
  std::vector<std::string> files;
  std::optional<std::string> file_format;

  ExportOptions exporting;
  std::string config_file;
  // One of the toolchain's commands, with all that was typed for it.
  std::shared_ptr<const Tool> tool;

  ServerOptions serving;

  // For `redact`.
  RedactOptions redaction;
  std::vector<std::string> columns;
  bool includes_text = false;

  // For `run`.
  std::vector<std::string> texts;
  std::optional<std::string> column;
  std::vector<std::string> kept;
  std::vector<std::string> inputs;
  std::vector<std::string> params;
  bool resumes = false;
  bool records_errors = false;
  bool shows_plan = false;
};

}  // namespace ingot::cli
