#include "ingot/export.h"

#include "base/file.h"
#include "mlir/module.h"
#include "onnx/document_file.h"
#include "toolchain/export_source.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

// Each kind of file that ingot writes names it within its first bytes.
void RequireOurs(const fs::path& path) {
  constexpr size_t kHeader = 48;
  std::error_code error;
  if (!fs::is_regular_file(path, error) || fs::is_empty(path, error)) return;
  if (MappedFile::Open(path)->text().substr(0, kHeader).find("ingot") != std::string::npos) return;
  throw UsageError("{} exists, and ingot did not write it. Give --overwrite to replace it",
                   path.string());
}

void RequireApart(const ModelFiles& files, const fs::path& path) {
  for (const std::string& input : files.fetched()) {
    // Replacing an output also removes the data file that is named after it.
    const fs::path file = files.folder() / input;
    const bool is_its_data = file.filename().string().starts_with(path.filename().string() + ".");
    if (std::error_code error;
        fs::equivalent(file, is_its_data ? path.parent_path() / file.filename() : path, error)) {
      throw UsageError("{} is part of the model, which is never changed", file.string());
    }
  }
}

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

}  // namespace

Exported Export(const std::string& model, const fs::path& output, const ExportOptions& options) {
  RequireFittingOptions(options, output);
  Exported report{.files = {output}};
  if (options.mlir.parameters) report.files.push_back(mlir::ParameterFile(output));
  for (const fs::path& path : report.files) {
    if (!options.overwrite) RequireOurs(path);
  }
  ModelFiles files = At(model, [&] { return ModelFiles(model, options.revision); });
  OnnxDocument document = At(model, [&] { return ExportDocument(files, options, report); });
  for (const fs::path& path : report.files) RequireApart(files, path);

  if (output.extension() == ".mlir") {
    const auto notes = At(model, [&] { return mlir::WriteModule(document, output, options.mlir); });
    report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  } else {
    document.proto().set_producer_name("ingot");
    document.proto().set_producer_version(INGOT_VERSION);
    report.files = SaveOnnx(document, output, options.external_data_from);
  }
  return report;
}

}  // namespace ingot
