#include "tools.h"

#include <absl/strings/numbers.h>

#include <CLI/CLI.hpp>

#include "tool.h"

namespace ingot::cli {
namespace {

using toolchain::Request;
using Strings = std::vector<std::string>;

std::pair<std::string, std::string> SplitPair(const char* flag, const std::string& pair) {
  const size_t equals = pair.find('=');
  if (equals == std::string::npos)
    throw CLI::ValidationError(flag, fmt::format("{:?} has no =", pair));
  return {pair.substr(0, equals), pair.substr(equals + 1)};
}

int64_t WholeNumber(const char* flag, const std::string& text) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number))
    throw CLI::ValidationError(flag, fmt::format("{:?} is not a whole number", text));
  return number;
}

// The flags of one command. Most set one value of the config, and only if they are typed.
class Flags {
 public:
  Flags(CLI::App& parent, Options& options, const char* name, toolchain::Command command,
        const char* help, const char* example)
      : app(*parent.add_subcommand(name, help)),
        tool_(std::make_shared<Tool>(name, command)),
        request(tool_->request) {
    app.footer(std::string("Example:\n  ") + example);
    app.callback([&options, tool = tool_] { options.tool = tool; });
    app.add_option("--format", "Tables, or one JSON object")
        ->check(CLI::IsMember({"text", "json"}).description(""))
        ->type_name("text|json");
    app.add_flag("-q,--quiet", options.quiet, "Print only results and errors");
    app.add_flag("-v,--verbose", options.verbose, "Print every row of long tables");
    app.add_flag("--no-color", options.no_color, "Use no colour, as with NO_COLOR");
  }

  CLI::Option* Each(const char* flag, const char* type, const char* help,
                    const std::function<void(const std::string&)>& take) {
    return app.add_option_function<std::string>(flag, take, help)
        ->trigger_on_parse()
        ->type_name(type);
  }
  CLI::Option* Text(const char* flag, const char* type, const char* path, const char* help) {
    return Each(flag, type, help, [&all = request.flags, path](const std::string& text) {
      all[Json::json_pointer(path)] = text;
    });
  }
  CLI::Option* Count(const char* flag, const char* path, const char* help) {
    return Each(flag, "N", help, [&all = request.flags, flag, path](const std::string& text) {
      all[Json::json_pointer(path)] = WholeNumber(flag, text);
    });
  }
  CLI::Option* List(const char* flag, const char* type, const char* path, const char* help) {
    return Each(flag, type, help, [&all = request.flags, path](const std::string& text) {
      all[Json::json_pointer(path)].push_back(text);
    });
  }
  CLI::Option* Pairs(const char* flag, const char* type, const char* path, const char* help) {
    return Each(flag, type, help, [&all = request.flags, flag, path](const std::string& pair) {
      const auto [key, value] = SplitPair(flag, pair);
      all[Json::json_pointer(path)][key] = value;
    });
  }
  CLI::Option* Set(const char* flag, const char* path, const Json& value, const char* help) {
    return app.add_flag_callback(
        flag, [&all = request.flags, path, value] { all[Json::json_pointer(path)] = value; }, help);
  }
  CLI::Option* Path(const char* flag, const char* type, std::filesystem::path& path,
                    const char* help) {
    return Each(flag, type, help, [&path](const std::string& text) { path = text; });
  }

  // A `most` of -1 is any number.
  CLI::Option* Models(int least = 1, int most = 1) {
    Path("-c,--config", "FILE", request.config_file, "A JSON config; typed flags win over it");
    Text("--task", "TASK", "/loader/task", "The hub's name for it; found from the model's files");
    Text("--runtime", "onnx|pt|KEY", "/loader/runtime",
         "What to read; the checkpoint if there is one");
    Text("--revision", "REV", "/loader/revision", "A branch, tag or commit");
    return app.add_option("MODEL", request.models, "A hub name, a folder or an .onnx file")
        ->expected(least, most)
        ->allow_extra_args(most != 1)
        ->required()
        ->option_text(most == 1 ? " " : "...");
  }
  // A flag that prints a list, in place of all work on a model.
  void ModelOrList(const char* flag, const char* help) {
    CLI::Option* model = Models();
    app.add_flag_callback(
           flag, [model, &lists = request.lists] { lists = true, model->required(false); }, help)
        ->trigger_on_parse()
        ->excludes(model);
  }
  CLI::Option* Output(const char* type, const char* help) {
    Overwrite();
    Each("--external-data-from", "SIZE", "Weights this large get their own file; 100MiB by default",
         [&all = request.flags](const std::string& size) {
           all["external_data_from"] = WholeNumber("--external-data-from", size);
         })
        ->transform(CLI::AsSizeValue(false).description(""));
    return Path("-o,--output", type, request.output, help);
  }
  void Overwrite() {
    app.add_flag("--overwrite", request.overwrite, "Replace a file that ingot did not write");
  }
  void Page() { Path("--report", "FILE.html", request.page, "Also write one page with plots"); }
  void CacheFolder() { Path("--cache-dir", "FOLDER", request.cache, "In place of $INGOT_CACHE"); }
  void Arithmetic() {
    Each("--compute", "fp32|int16|int8", "Of float products; fp32, the graph's own, by default",
         [&compute = request.compute](const std::string& name) { compute = ParseCompute(name); });
  }

  void Passes() {
    for (const bool is_on : {true, false}) {
      Each(is_on ? "--enable" : "--disable", "PASS",
           is_on ? "Insist on a pass" : "Leave a pass out; optimize --list names them",
           [&all = request.flags, is_on](const std::string& pass) { all["optim"][pass] = is_on; });
    }
  }

  void Data(const char* flag, const char* samples_flag, const char* seed_flag, const char* help) {
    Text(flag, "FILE", "/eval/dataset/path", help);
    Pairs("--column", "ROLE=NAME", "/eval/dataset/columns", "The column that has a role");
    Pairs("--label-mapping", "FROM=TO", "/eval/dataset/label_mapping",
          "The model's name for a label");
    Count(samples_flag, "/eval/dataset/samples",
          "Score so many rows, drawn at random; all by default");
    Count(seed_flag, "/eval/dataset/seed", "For that draw; 42 by default");
    Text("--metric", "NAME", "/eval/metric", "The one that counts; the task's first by default");
  }

  void Quantisation() {
    Text("--precision", "P", "/precision", "fp32, fp16, dynamic, int8, w8a16 or int4");
    app.option_defaults()->group("ACCURACY");
    Data("--eval", "--eval-samples", "--eval-seed",
         "Judge by the task's metric on this labelled data");
    Text("--max-drop", "D|D%", "/quant/max_drop", "What may be lost; 0.005 by default");
    Count("--search-seconds", "/quant/search_seconds",
          "For finding nodes to keep in float; 900 by default");
    app.option_defaults()->group("QUANTISATION");
    Text("--weight-type", "TYPE", "/quant/weight_type", "int8 or uint8");
    Text("--activation-type", "TYPE", "/quant/activation_type", "uint8 or int8");
    Set("--per-tensor", "/quant/per_channel", false, "One scale for all of a weight");
    Set("--asymmetric-weights", "/quant/weight_symmetric", false, "Give weights a zero point");
    Set("--reduce-range", "/quant/reduce_range", true,
        "7-bit weights, for ONNX Runtime without VNNI");
    Set("--no-balance", "/quant/balance", false, "Leave the large channels of dynamic as they are");
    Count("--block-size", "/quant/block_size", "Of int4; 128 by default");
    List("--op-type", "TYPE", "/quant/op_types_to_quantize", "Convert only these; may be repeated");
    List("--exclude", "NODE", "/quant/nodes_to_exclude", "Leave a node in float; may be repeated");
    app.option_defaults()->group("CALIBRATION");
    Text("--calibration-data", "FILE|random", "/quant/calibration_data",
         "Texts, images or an .npz file");
    Text("--calibration-method", "METHOD", "/quant/calibration_method",
         "minmax, the default, or percentile");
    Count("--samples", "/quant/samples", "128 by default");
    Count("--seed", "/quant/seed", "42 by default");
    Text("--calibration-save", "FILE", "/quant/calibration_save_path", "Keep the ranges");
    Text("--calibration-load", "FILE", "/quant/calibration_load_path", "Use kept ranges");
  }

  void Stages() {
    Count("--opset", "/export/opset_version", "17 by default");
    Each("--shape", "NAME=N", "Pin an axis, such as batch_size=1",
         [&all = request.flags](const std::string& pair) {
           const auto [axis, size] = SplitPair("--shape", pair);
           all["export"]["shapes"][axis] = WholeNumber("--shape", size);
         });
    Passes();
    Set("--no-optimize", "/optim", nullptr, "Skip that stage")
        ->excludes("--enable")
        ->excludes("--disable");
    Set("--compile", "/compile", Json::object(), "Also write the engine's compiled file");
    CLI::Option* no_quant = Set("--no-quant", "/precision", "fp32", "Skip that stage");
    Quantisation();
    no_quant->excludes("--precision");
  }

  CLI::App& app;

 private:
  std::shared_ptr<Tool> tool_;

 public:
  Request& request;
};

void AddStageTools(CLI::App& app, Options& options) {
  Flags build(app, options, "build", toolchain::Build,
              "Export, optimise, quantise and verify a model",
              "ingot build sentence-transformers/all-MiniLM-L6-v2 -o minilm --precision dynamic");
  build.Models();
  build.Output("FOLDER", "The folder to write")->required();
  build.Page();
  build.CacheFolder();
  build.app.add_flag("--rebuild", build.request.rebuild, "Reuse no stage");
  build.app.add_flag("--no-cache", build.request.no_cache,
                     "Delete each intermediate once it is used");
  build.Stages();

  Flags config(app, options, "config", toolchain::ShowConfig,
               "Print the resolved config of a build",
               "ingot config dslim/bert-base-NER --precision dynamic > ner.json");
  config.Models();
  config.Stages();

  Flags(app, options, "analyze", toolchain::Analyze, "Grade how well ingot runs each node",
        "ingot analyze model.onnx")
      .Models();

  Flags optimize(app, options, "optimize", toolchain::OptimizeFile,
                 "Simplify an ONNX file, and check the result",
                 "ingot optimize export.onnx -o optimized.onnx --disable gemm");
  optimize.ModelOrList("--list", "Print the passes");
  optimize.Output("OUT.onnx", "The file to write");
  optimize.Passes();
  optimize.app.add_flag("--dry-run", optimize.request.dry_run,
                        "Name the nodes that each pass would touch");

  Flags quantize(
      app, options, "quantize", toolchain::QuantizeFile, "Store an ONNX file in a lower precision",
      "ingot quantize resnet.onnx -o small.onnx --precision int8 --calibration-data x.npz");
  quantize.Models();
  quantize.Output("OUT.onnx", "The file to write")->required();
  quantize.app
      .add_option("--source", quantize.request.source, "The model with its tokenizer and task")
      ->type_name("MODEL");
  quantize.Quantisation();

  Flags compile(app, options, "compile", toolchain::CompileFolder,
                "Add the engine's compiled file to a model's folder", "ingot compile ./minilm");
  compile.Models();
  compile.Text("--compute", "fp32|int16|int8", "/compile/compute",
               "That it will be loaded with; int16 by default");
}

void AddMeasuringTools(CLI::App& app, Options& options) {
  const auto positive = CLI::Range(1, 1 << 30).description("");
  Flags perf(app, options, "perf", toolchain::Perf, "Time models on raw tensors",
             "ingot perf ./minilm --batch 1,8 --shape sequence_length=128 --report speed.html");
  Request& timing = perf.request;
  perf.Models(1, -1);
  perf.Arithmetic();
  const auto add_sweep = [&](const char* flag, auto& values, const char* help) {
    return perf.app.add_option(flag, values, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(positive)
        ->type_name("N,...");
  };
  CLI::Option* batch = add_sweep("--batch", timing.batches, "The batch sizes to time");
  add_sweep("--threads", timing.threads, "The thread counts to time");
  CLI::Option* shape = perf.Each("--shape", "NAME=N", "The size of a symbolic axis",
                                 [&timing](const std::string& pair) {
                                   const auto [axis, size] = SplitPair("--shape", pair);
                                   timing.sizes[axis] = WholeNumber("--shape", size);
                                 });
  perf.Path("--inputs", "FILE", timing.inputs,
            "Texts, images or an .npz, in place of generated ones")
      ->excludes(batch)
      ->excludes(shape);
  perf.app.add_option("--warm-up", timing.warm_up, "10 by default")
      ->check(CLI::Range(0, 1 << 30).description(""))
      ->type_name("N");
  CLI::Option* runs =
      perf.app.add_option("--runs", timing.runs, "100 by default")->check(positive)->type_name("N");
  perf.app.add_option("--duration", timing.duration, "Run for so long instead")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->type_name("SECONDS")
      ->excludes(runs);
  perf.Page();
  perf.Overwrite();

  Flags eval(
      app, options, "eval", toolchain::Eval, "Score models on labelled data",
      "ingot eval ./minilm --baseline sentence-transformers/all-MiniLM-L6-v2 --data pairs.jsonl");
  eval.Models(1, -1);
  eval.Data("--data", "--samples", "--seed", "JSON Lines, CSV or TSV");
  eval.app.add_option("--baseline", eval.request.baseline, "Score this too, on the same rows")
      ->type_name("MODEL");
  eval.app.add_flag("--schema", eval.request.lists, "Print the columns that the task needs");
  eval.Arithmetic();
  eval.Page();
  eval.Overwrite();

  Flags compare(
      app, options, "compare", toolchain::Compare, "Compare a model's tensors with a reference's",
      "ingot compare sentence-transformers/all-MiniLM-L6-v2 ./minilm --layers --min-cosine 0.99");
  Request& pair = compare.request;
  compare.Models(2, 2);
  CLI::Option* inputs = compare.Path("--inputs", "FILE", pair.inputs,
                                     "Texts, images or an .npz, in place of built-in ones");
  compare.app.add_option("--samples", pair.runs, "Of that file; 100 by default")
      ->check(positive)
      ->type_name("N")
      ->needs(inputs);
  compare.app.add_flag("--layers", pair.layers, "Also compare the tensors inside");
  compare.app.add_option("--min-sqnr", pair.min_sqnr, "Fail if any output of any sample has less")
      ->type_name("DB");
  compare.app.add_option("--min-cosine", pair.min_cosine, "The same")->type_name("X");
  compare.app.add_option("--max-error", pair.max_error, "Fail if any element differs by more")
      ->type_name("X");
  compare.Page();
  compare.Overwrite();
}

void AddInformingTools(CLI::App& app, Options& options) {
  Flags(app, options, "inspect", toolchain::Inspect, "Describe a model",
        "ingot inspect dslim/bert-base-NER")
      .ModelOrList("--list-tasks", "Print the tasks that ingot does");

  Flags catalog(app, options, "catalog", toolchain::Catalog,
                "List the models that were built and scored",
                "ingot catalog --task feature-extraction");
  catalog.Text("--task", "TASK", "/loader/task", "Only those for this task");
  catalog.Text("--model-type", "TYPE", "/loader/model_type", "Only those of this family");

  Flags cache(app, options, "cache", toolchain::Cache, "Show or shrink the cache",
              "ingot cache prune --max-size 2GB");
  cache.app.add_option("ACTION", cache.request.action, "info, list, clear or prune")
      ->check(CLI::IsMember({"info", "list", "clear", "prune"}))
      ->required()
      ->option_text(" ");
  cache.Each("--model", "MODEL", "Only this model's entries",
             [&models = cache.request.models](const std::string& model) { models = {model}; });
  cache.app
      .add_option("--max-size", cache.request.max_size,
                  "What prune leaves, of the most recently used")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
  cache.CacheFolder();

  Flags(app, options, "sys", toolchain::Sys, "Describe this machine", "ingot sys --format json")
      .CacheFolder();
}

}  // namespace

void AddTools(CLI::App& app, Options& options) {
  AddStageTools(app, options);
  AddMeasuringTools(app, options);
  AddInformingTools(app, options);
}

}  // namespace ingot::cli
