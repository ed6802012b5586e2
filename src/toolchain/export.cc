#include "ingot/export.h"

#include "mlir/module.h"
#include "onnx/document_file.h"
#include "passes/standard_form.h"
#include "toolchain/commands.h"
#include "toolchain/config.h"
#include "toolchain/export_source.h"
#include "toolchain/outputs.h"
#include "toolchain/source.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

void RequireFittingOptions(const ExportOptions& options, const fs::path& output) {
  const MlirOptions& mlir = options.mlir;
  if (output.extension() == ".mlir") {
    if (options.external_data_from == ExportOptions().external_data_from) return;
    throw UsageError("only an .onnx output has external data; an .mlir one has parameters");
  }
  if (output.extension() != ".onnx") {
    throw UsageError("the output {:?} must end in .onnx or .mlir", output.string());
  }
  if (mlir.parameters || mlir.expand_functions || !mlir.propagate_data) {
    throw UsageError("parameters, functions and data propagation are options of an .mlir output");
  }
}

Exported ExportEdited(const std::string& model, const fs::path& output,
                      const ExportOptions& options,
                      const std::function<void(OnnxDocument&)>& edit) {
  RequireFittingOptions(options, output);
  Exported report{.files = {output}};
  if (options.mlir.parameters) report.files.push_back(mlir::ParameterFile(output));
  for (const fs::path& path : report.files) {
    if (!options.overwrite) toolchain::RequireOurs(path);
  }
  ModelFiles files = At(model, [&] { return ModelFiles(model, options.revision); });
  OnnxDocument document = At(model, [&] { return ExportDocument(files, options, report); });
  edit(document);
  std::vector<fs::path> inputs;
  for (const std::string& input : files.fetched()) inputs.push_back(files.folder() / input);
  for (const fs::path& path : report.files) toolchain::RequireApart(inputs, path);

  if (output.extension() == ".mlir") {
    const auto notes = At(model, [&] { return mlir::WriteModule(document, output, options.mlir); });
    report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  } else {
    report.files = SaveOnnx(document, output, options.external_data_from);
  }
  return report;
}

// The options that were typed, in the shape of a config file.
Json FlagsOf(const ExportOptions& options) {
  const ExportOptions usual;
  Json flags = Json::object();
  if (!options.task.empty()) flags["loader"]["task"] = options.task;
  if (options.runtime != usual.runtime) flags["loader"]["runtime"] = options.runtime;
  if (!options.revision.empty()) flags["loader"]["revision"] = options.revision;
  if (options.opset) flags["export"]["opset_version"] = *options.opset;
  if (options.external_data_from != usual.external_data_from)
    flags["external_data_from"] = options.external_data_from;
  return flags;
}

}  // namespace

Exported Export(const std::string& model, const fs::path& output, const ExportOptions& options) {
  return ExportEdited(model, output, options, [](OnnxDocument&) {});
}

Exported toolchain::ExportFile(const Request& request, ExportOptions options) {
  const Json config = ResolveConfig(request.config_file, FlagsOf(options));
  RequireFittingOptions(options, request.output);
  const Source source(request.models[0], config);
  const ExportOptions& resolved = source.export_options();
  if (options.task.empty()) options.task = resolved.task;
  options.runtime = resolved.runtime;
  options.revision = resolved.revision;
  options.opset = resolved.opset;
  options.sizes.insert(resolved.sizes.begin(), resolved.sizes.end());
  if (request.output.extension() == ".onnx")
    options.external_data_from = config["external_data_from"];

  std::string settings;
  if (options.opset || source.is_checkpoint())
    settings = fmt::format(", opset {}", options.opset.value_or(kOldestWrittenOpset));
  for (const auto& [axis, size] : options.sizes) settings += fmt::format(", {}={}", axis, size);
  request.notify(fmt::format("{}{}, to {}", source.Summary(), settings, request.output.string()));
  Exported report;
  InStage("export", [&] {
    RequireWritable(request.output, {}, options.overwrite);
    report = ExportEdited(source.name(), request.output, options,
                          [&](OnnxDocument& document) { source.Redeclare(document); });
  });
  return report;
}

}  // namespace ingot
