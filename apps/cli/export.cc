#include "export.h"

#include <absl/strings/numbers.h>

#include <CLI/CLI.hpp>

#include "base/json.h"
#include "base/json_text.h"
#include "commands.h"
#include "toolchain/commands.h"

namespace ingot::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  ingot export sentence-transformers/all-MiniLM-L6-v2 -o minilm.onnx
  ingot export model.onnx -o model.mlir --opset 17 --externalize-params)";

void AddSize(const std::string& pair, ExportOptions& options) {
  const size_t equals = pair.rfind('=');
  if (equals == std::string::npos ||
      !absl::SimpleAtoi(pair.substr(equals + 1), &options.sizes[pair.substr(0, equals)])) {
    throw CLI::ValidationError("--shape", fmt::format("{:?} is not NAME=N", pair));
  }
}

// The names are those of iree-import-onnx.
void AddMlirFlags(CLI::App& app, MlirOptions& options) {
  const auto parameters = [&options]() -> ParameterOptions& {
    return options.parameters ? *options.parameters : options.parameters.emplace();
  };
  app.option_defaults()->group("MLIR");
  app.add_flag("!--no-data-prop", options.propagate_data, "Infer shapes without following data");
  app.add_flag("--expand-functions", options.expand_functions,
               "Write each operator that ONNX defines by others as a call");
  CLI::Option* outside = app.add_flag_callback("--externalize-params", parameters,
                                               "Move weights to OUT_params.safetensors");
  app.add_option_function<uint32_t>(
         "--num-elements-threshold", [=](uint32_t count) { parameters().least_elements = count; },
         "The smallest parameter; 100 by default")
      ->needs(outside)
      ->option_text("N");
  app.add_option_function<uint32_t>(
         "--externalize-inputs-threshold",
         [=](uint32_t index) { parameters().first_input = index; },
         "Also make inputs from K on parameters")
      ->needs(outside)
      ->option_text("K");
  app.add_option_function<std::string>(
         "--params-scope", [=](const std::string& scope) { parameters().scope = scope; },
         "IREE's name for the file; model by default")
      ->needs(outside)
      ->option_text("NAME");
}

}  // namespace

void AddExportFlags(CLI::App& app, ExportOptions& options) {
  app.footer(kExamples);
  app.add_option("--task", options.task, "The head of a checkpoint; found from the model's files")
      ->type_name("TASK");
  app.add_option("--runtime", options.runtime, "What to export; auto prefers the checkpoint")
      ->type_name("auto|onnx|pt|KEY");
  app.add_option("--revision", options.revision, "A branch, tag or commit")->type_name("REV");
  app.add_option("--opset,--opset-version", options.opset,
                 "17 by default for a checkpoint; raises an older ONNX file")
      ->check(CLI::Range(1, 1000).description(""))
      ->type_name("N");
  app.add_option_function<std::vector<std::string>>(
         "--shape",
         [&options](const std::vector<std::string>& pairs) {
           for (const std::string& pair : pairs) AddSize(pair, options);
         },
         "Pin an axis, such as batch_size=1; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME=N");
  app.add_option("--data-dir", options.data_folder, "Where an ONNX file's external data is")
      ->type_name("FOLDER");
  app.add_option("--external-data-from", options.external_data_from,
                 "Weights this large get their own file; 100MiB by default")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  app.add_flag("--overwrite", options.overwrite, "Replace a file that ingot did not write");
  AddMlirFlags(app, options.mlir);
}

void ExportCommand(const Options& options, Console& console) {
  const Exported result =
      toolchain::ExportFile({.models = {options.model},
                             .output = options.output,
                             .config_file = options.config_file,
                             .notify = [&](const std::string& line) { console.Note(line); }},
                            options.exporting);
  for (const std::string& note : result.notes) console.Note("Note: " + note);
  const std::vector<std::string> files(result.files.begin(), result.files.end());
  if (options.format != Format::kJson) {
    for (const std::string& file : files) console.Print(Inert(file) + '\n');
    return;
  }
  const Json report = {{"schema_version", 1},
                       {"source", result.source},
                       {"task", result.task ? Json(*result.task) : Json()},
                       {"opset", result.opset},
                       {"files", files},
                       {"notes", result.notes}};
  console.Print(Dump(report) + '\n');
}

}  // namespace ingot::cli
