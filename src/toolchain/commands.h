#pragma once

// The toolchain's commands. Each prints nothing itself: it notifies of progress, and returns a
// report.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ingot/compute.h"
#include "ingot/export.h"
#include "toolchain/report.h"

namespace ingot::toolchain {

struct Request {
  std::vector<std::string> models;
  std::filesystem::path output;
  std::filesystem::path config_file;
  // The typed settings, in the shape of a config file.
  Json flags = Json::object();
  // For an HTML report.
  std::filesystem::path page;
  std::filesystem::path cache;
  bool overwrite = false;
  // Prints the passes, the tasks or the columns, and does nothing else.
  bool lists = false;
  Notify notify = [](const std::string&) {};

  // build
  bool rebuild = false;
  bool no_cache = false;
  // optimize
  bool dry_run = false;
  // quantize: the model whose tokenizer and task an ONNX file goes with.
  std::string source;

  // perf, eval and compare
  Compute compute = Compute::kFp32;
  std::filesystem::path inputs;
  std::map<std::string, int64_t> sizes;
  std::vector<int64_t> batches;
  std::vector<size_t> threads;
  size_t warm_up = 10;
  size_t runs = 100;
  std::optional<double> duration;
  std::string baseline;
  bool layers = false;
  std::optional<double> min_sqnr;
  std::optional<double> min_cosine;
  std::optional<double> max_error;

  // cache
  std::string action;
  std::optional<uint64_t> max_size;
};

using Command = Report (*)(const Request&);

Report Sys(const Request& request);
Report Catalog(const Request& request);
Report Inspect(const Request& request);
Report ShowConfig(const Request& request);
Report Analyze(const Request& request);
Report OptimizeFile(const Request& request);
Report QuantizeFile(const Request& request);
Report CompileFolder(const Request& request);
Report Build(const Request& request);
Report Perf(const Request& request);
Report Eval(const Request& request);
Report Compare(const Request& request);
Report Cache(const Request& request);

// Runs a command, explains any failed write, and writes the page if one is asked for.
Report Execute(const std::string& name, Command command, const Request& request);

// As Export(), with the request's config file beneath the typed options.
Exported ExportFile(const Request& request, ExportOptions options);

}  // namespace ingot::toolchain
