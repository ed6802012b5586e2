#include "arguments.h"

#include <CLI/CLI.hpp>
#include <map>

#include "base/error.h"
#include "commands.h"
#include "export.h"
#include "serve.h"
#include "tools.h"

namespace ingot::cli {
namespace {

constexpr const char* kExamples = R"(Example:
  ingot run sentence-transformers/all-MiniLM-L6-v2 --text "A first sentence."

Exit codes: 0 success, 1 a check failed, 2 usage, 3 unusable model or data, 4 execution failed,
5 write failed.)";

constexpr const char* kRunExamples = R"(Examples:
  ingot run sentence-transformers/all-MiniLM-L6-v2 --text "A first sentence."
  ingot run sentence-transformers/all-MiniLM-L6-v2 --file posts.csv --keep id -o vectors.npz
  ingot run cross-encoder/ms-marco-MiniLM-L6-v2 --input query="Why is the sky blue?" --file docs.txt
  ingot run dslim/bert-base-NER --text "Ada Lovelace lived in London.")";

constexpr const char* kRedactExamples = R"(Examples:
  ingot redact notes.txt
  ingot redact tickets.csv --column subject --column body -o clean.csv
  ingot redact exports -o clean --category private_email,private_phone --placeholder mask

Detection is statistical: it misses some personal data, and removes some text that is none.)";

constexpr const char* kDownloadExamples = R"(Example:
  ingot download sentence-transformers/all-MiniLM-L6-v2 -o minilm
  ingot run ./minilm --text "No network is needed now.")";

// An option that takes one value each time it is given, as typed.
void AddRepeated(CLI::App& app, const char* name, const char* type, const char* help,
                 std::vector<std::string>& values) {
  app.add_option_function<std::string>(
         name, [&values](const std::string& value) { values.push_back(value); }, help)
      ->trigger_on_parse()
      ->type_name(type);
}

void AddChoice(CLI::App& app, const char* name, const char* help,
               const std::vector<std::string>& choices,
               const std::function<void(const std::string&)>& choose) {
  app.add_option_function<std::string>(name, choose, help)
      ->check(CLI::IsMember(choices).description(""))
      ->type_name(CLI::detail::join(choices, "|"));
}

void AddModel(CLI::App& app, Options& options) {
  app.add_option("MODEL", options.model, "A hub name, a folder or an .onnx file")
      ->required()
      ->option_text(" ");
}

void AddConsole(CLI::App& app, Options& options) {
  app.add_flag("-q,--quiet", options.quiet, "Print only results and errors");
  app.add_flag("-v,--verbose", options.verbose, "Also print timings");
  app.add_flag("--no-color", options.no_color, "Use no colour, as with NO_COLOR");
}

void AddCommon(CLI::App& app, Options& options) {
  AddConsole(app, options);
  LoadOptions& loading = options.loading;
  app.option_defaults()->group("LOADING");
  app.add_option("--task", loading.task, "The hub's name for it; found from the model's files")
      ->type_name("TASK");
  app.add_option("--runtime", loading.runtime,
                 "The ONNX file, the checkpoint or a manifest's entry")
      ->type_name("auto|onnx|pt|KEY");
  app.add_option("--revision", loading.revision, "A branch, tag or commit")->type_name("REV");
  AddChoice(app, "--compute", "The arithmetic; auto is int16", {"auto", "fp32", "int16", "int8"},
            [&loading](const std::string& name) {
              if (name != "auto") loading.compute = ParseCompute(name);
            });
  app.add_option("--threads", loading.threads, "One for each usable CPU by default")
      ->check(CLI::Range(1, 4096).description(""))
      ->type_name("N");
}

void AddRun(CLI::App& run, Options& options) {
  run.footer(kRunExamples);
  AddModel(run, options);
  AddRepeated(run, "--text", "TEXT", "A text to run on; may be repeated", options.texts);
  AddRepeated(run, "--file", "PATH",
              "Lines, JSON Lines, CSV, TSV, images or NumPy tensors; - is standard input",
              options.files);
  AddChoice(run, "--file-format", "For a file whose name does not tell",
            {"lines", "jsonl", "json", "csv", "tsv"},
            [&options](const std::string& name) { options.file_format = name; });
  run.add_option("--column", options.column, "The field to read; text by default")
      ->type_name("NAME");
  AddRepeated(run, "--keep", "NAME", "Copy a field, such as an id, into each result", options.kept);
  AddRepeated(run, "--input", "NAME=VALUE", "A query, question or context for all rows",
              options.inputs);
  AddRepeated(run, "--param", "KEY=VALUE", "A keyword of the task, such as top_k=3",
              options.params);
  AddChoice(run, "--format", "By default text, or as the name after -o says",
            {"text", "json", "jsonl"}, [](const std::string&) {});
  run.add_option("-o,--output", options.output, "A .jsonl, .json, .txt, .npy or .npz file")
      ->type_name("PATH");
  run.add_flag("--resume", options.resumes, "Go on from PATH.partial");
  AddChoice(run, "--on-error", "Stop at a bad row, or give it an error result", {"stop", "record"},
            [&options](const std::string& name) { options.records_errors = name == "record"; });
  run.add_flag("--plan", options.shows_plan, "Print the steps that run");
  run.add_flag("--profile", options.loading.profile, "Print the time of each operator");
  AddCommon(run, options);
}

void AddRedact(CLI::App& redact, Options& options) {
  redact.footer(kRedactExamples);
  redact.add_option("PATH", options.files, "Files or folders; standard input by default")
      ->option_text("...");
  redact.add_option("--model", options.model, "Any token classifier")
      ->default_val("openai/privacy-filter")
      ->type_name("MODEL");
  AddChoice(redact, "--file-format", "For a file whose name does not tell",
            {"text", "lines", "jsonl", "json", "csv", "tsv"},
            [&options](const std::string& name) { options.file_format = name; });
  AddRepeated(redact, "--column", "NAME", "Scan only this field; may be repeated", options.columns);
  EntityOptions& entities = options.redaction.entities;
  redact.add_option("--category", entities.categories, "Redact only these; may be repeated")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("NAME");
  AddChoice(redact, "--placeholder", "<PRIVATE_EMAIL>, <REDACTED> or ****",
            {"typed", "plain", "mask"}, [&options](const std::string& name) {
              options.redaction.placeholder = ParsePlaceholder(name);
            });
  AddChoice(
      redact, "--aggregation", "How the labels of tokens become spans",
      {"auto", "viterbi", "argmax", "first", "max", "average", "simple"},
      [&entities](const std::string& name) { entities.aggregation = ParseAggregation(name); });
  redact
      .add_option_function<std::string>(
          "--calibration", [&entities](const std::string& path) { entities.calibration = path; },
          "Viterbi's biases, in place of the model's")
      ->type_name("PATH");
  AddChoice(redact, "--format", "The redacted text, or a report of the spans", {"text", "json"},
            [](const std::string&) {});
  redact.add_flag("--include-text", options.includes_text, "Put the original text in the report");
  redact.add_option("-o,--output", options.output, "A file, or a folder for several")
      ->type_name("PATH");
  AddCommon(redact, options);
}

void AddDownload(CLI::App& download, Options& options) {
  download.footer(kDownloadExamples);
  AddModel(download, options);
  download.add_option("-o,--output", options.output, "Also write the files to this folder")
      ->type_name("FOLDER");
  AddChoice(download, "--format", "Print the folder, or a report", {"text", "json"},
            [](const std::string&) {});
  AddCommon(download, options);
}

void AddExport(CLI::App& app, Options& options) {
  AddModel(app, options);
  app.add_option("-o,--output", options.output, "An .onnx or an .mlir file")
      ->required()
      ->option_text("OUT");
  AddChoice(app, "--format", "Print the files, or a report", {"text", "json"},
            [](const std::string&) {});
  AddConsole(app, options);
  app.add_option("-c,--config", options.config_file, "A JSON config; typed flags win over it")
      ->type_name("FILE");
  AddExportFlags(app, options.exporting);
}

void AddServe(CLI::App& serve, Options& options) {
  AddServeFlags(serve, options.serving);
  AddChoice(serve, "--format", "How to print the address", {"text", "json"},
            [](const std::string&) {});
  AddCommon(serve, options);
}

// Read apart from the rest, because it also governs how a mistake in the rest is reported.
std::optional<Format> FormatOf(const CLI::App& command) {
  const std::map<std::string, Format> formats = {
      {"text", Format::kText}, {"json", Format::kJson}, {"jsonl", Format::kJsonLines}};
  const std::vector<std::string>& given = command.get_option("--format")->results();
  if (given.empty() || !formats.contains(given.back())) return std::nullopt;
  return formats.at(given.back());
}

}  // namespace

Command ParseArguments(int argc, char** argv, Options& options) {
  CLI::App app("Runs Hugging Face and ONNX models on a CPU.", "ingot");
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.footer(kExamples);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  app.get_formatter()->enable_footer_formatting(false);
  CLI::App* run = app.add_subcommand("run", "Run a model on texts or files");
  CLI::App* redact =
      app.add_subcommand("redact", "Replace personal data in files, folders or pipes");
  CLI::App* serve = app.add_subcommand("serve", "Answer HTTP requests with one or more models");
  CLI::App* download = app.add_subcommand("download", "Fetch or update a model, for use offline");
  CLI::App* exporter = app.add_subcommand("export", "Write a model as ONNX or Torch-MLIR");
  AddExport(*exporter, options);
  AddRun(*run, options);
  AddRedact(*redact, options);
  AddServe(*serve, options);
  AddDownload(*download, options);
  AddTools(app, options);
  const auto given = [&] {
    return app.get_subcommands().empty() ? nullptr : app.get_subcommands()[0];
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    if (given() == nullptr) throw UsageError("{}. See ingot --help", error.what());
    options.format = FormatOf(*given());
    throw UsageError("{}. See ingot {} --help", error.what(), given()->get_name());
  }
  if (given() == nullptr) {
    throw UsageError("give a command, such as run or build. See ingot --help");
  }
  options.format = FormatOf(*given());
  if (options.tool) return ToolCommand;
  if (given() == serve) return ServeCommand;
  if (given() == download) return DownloadCommand;
  if (given() == exporter) return ExportCommand;
  if (options.output == "-") options.output.clear();
  return given() == run ? RunCommand : RedactCommand;
}

}  // namespace ingot::cli
