#include "tools.h"
#include "tool_flags.h"

namespace ingot::cli {
namespace {

using toolchain::Request;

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
