#pragma once

#include <absl/strings/numbers.h>
#include <CLI/CLI.hpp>

#include "options.h"
#include "tool.h"

namespace ingot::cli {

inline std::pair<std::string, std::string> SplitPair(const char* flag, const std::string& pair) {
  const size_t equals = pair.find('=');
  if (equals == std::string::npos)
    throw CLI::ValidationError(flag, fmt::format("{:?} has no =", pair));
  return {pair.substr(0, equals), pair.substr(equals + 1)};
}

inline int64_t WholeNumber(const char* flag, const std::string& text) {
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
  toolchain::Request& request;
};

}  // namespace ingot::cli
