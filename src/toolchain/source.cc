#include "toolchain/source.h"

#include <algorithm>

#include "onnx/document_file.h"
#include "onnx/guard.h"
#include "passes/standard_form.h"
#include "tasks/engine.h"
#include "tasks/start.h"
#include "toolchain/axes.h"
#include "toolchain/config.h"
#include "toolchain/export_source.h"
#include "toolchain/optimize.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

ExportOptions OptionsOf(const Json& config) {
  const Json& loader = config["loader"];
  return {.task = Find<std::string>(loader, "task").value_or(""),
          .runtime = Find<std::string>(loader, "runtime").value_or("auto"),
          .revision = Find<std::string>(loader, "revision").value_or(""),
          .opset = Find<int>(config["export"], "opset_version"),
          .sizes = Find<std::map<std::string, int64_t>>(config["export"], "shapes")
                       .value_or(ExportOptions().sizes)};
}

}  // namespace

Source::Source(const std::string& name, const Json& config, Need need)
    : name_(name),
      settings_(config["export"]),
      options_(OptionsOf(config)),
      files_(At(name, [&] { return ModelFiles(name, options_.revision); })),
      description_(At(name, [&] { return Description(files_); })) {
  if (files_.named_file().ends_with(".ingot")) {
    throw DataError("{} is compiled already. Give the folder that holds it", name);
  }
  const auto asked = options_.task.empty() ? std::nullopt : std::optional(ParseTask(options_.task));
  const auto family = Find<std::string>(description_.config, "model_type");
  if (const auto stated = Find<std::string>(config["loader"], "model_type");
      stated && family && stated != family) {
    throw UsageError("$.loader.model_type is {}, but the model's is {}", *stated, *family);
  }
  At(name, [&] {
    artifact_ = ChooseSource(files_, options_.runtime);
    if (is_checkpoint() && !family) files_.Get(PathIn(description_.folder, "config.json"));
    if (!is_checkpoint() && !family && !asked && artifact_.task.empty()) return;
    try {
      task_ = description_.TaskFor(artifact_, asked);
    } catch (const Error& error) {
      // An ONNX file is of use without a task.
      if ((is_checkpoint() && need == Need::kTask) || asked) throw;
      why_no_task_ = error.what();
    }
  });
  if (is_checkpoint()) return;
  options_.task.clear();
  Guard();
}

void Source::Guard() {
  const fs::path path = At(name_, [&] { return files_.Get(artifact_.graph); });
  const auto file = MappedFile::OpenModelFile(path);
  At(path.string(), [&] { GuardOnnx(file->bytes()); });
  if (!files_.commit().empty() || !files_.named_file().empty()) return;
  const Json manifest = files_.OptionalJson(kBuildManifest);
  RequireKnownFormat(manifest, files_.folder() / kBuildManifest);
  for (const Json& listed : Find<Json>(manifest, "files").value_or(Json::array())) {
    const auto size = Find<uint64_t>(listed, "size");
    if (Find<std::string>(listed, "name") != artifact_.graph || size <= file->bytes().size())
      continue;
    throw DataError(
        "{}: the file is cut off: it was built with {} bytes, but has {}. An interrupted copy can "
        "cause this",
        path.string(), *size, file->bytes().size());
  }
}

Task Source::RequireTask() const {
  if (task_) return *task_;
  throw DataError("{}: {}", name_, why_no_task_);
}

void Source::Complete(Json& config) const {
  if (task_) config["loader"]["task"] = Name(*task_);
  config["loader"]["model_type"] = description_.config.value("model_type", Json());
  if (!is_checkpoint() || config["export"].is_null()) return;
  const int opset = options_.opset.value_or(kOldestWrittenOpset);
  config["export"]["opset_version"] = opset;
  if (config["optim"].is_null()) return;
  for (const Pass& pass : Passes()) {
    Json& choice = config["optim"][pass.name];
    if (choice.is_null()) choice = opset >= pass.least_opset;
  }
}

std::string Source::Summary() const {
  const std::string commit = files_.commit().substr(0, 7);
  return fmt::format("{}{}: {}, {}", name_, commit.empty() ? "" : "@" + commit,
                     is_checkpoint() ? "checkpoint" : "ONNX", task_ ? Name(*task_) : "raw tensors");
}

OnnxFile Source::File() {
  if (is_checkpoint()) throw UsageError("{} is a checkpoint, not ONNX", name_);
  return {files_.Get(artifact_.graph),
          [this](const fs::path& data) { return files_.GetExternalData(artifact_.graph, data); }};
}

StoredModel Source::Read(int least_opset) {
  if (!is_checkpoint()) return File().Read(least_opset);
  Exported report;
  StoredModel model = At(name_, [&] {
    OnnxDocument document = ExportDocument(files_, options_, report);
    Redeclare(document);
    if (document.opset() < least_opset) document.ConvertOpset(least_opset);
    return ModelOf(document);
  });
  model.files = WeightFiles();
  return model;
}

Paths Source::WeightFiles() {
  if (!is_checkpoint()) return File().Read().files;
  const auto paths = At(name_, [&] {
    RequireFamily(Config(description_.config));
    return CheckpointFiles(files_, description_.folder);
  });
  return {paths.begin(), paths.end()};
}

std::vector<std::string> Source::Companions() {
  std::vector<std::string> paths;
  if (!task_) return paths;
  const auto add = [&](const std::string& folder, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      const std::string path = PathIn(folder, name);
      if (files_.Has(path) && std::ranges::count(paths, path) == 0) paths.push_back(path);
    }
  };
  add("", {"modules.json", "config_sentence_transformers.json"});
  add(description_.folder,
      {"config.json", "preprocessor_config.json", "sentence_bert_config.json",
       "sentence_roberta_config.json", "sentence_distilbert_config.json",
       "sentence_camembert_config.json", "sentence_xlm-roberta_config.json", kCalibrationFile});
  add(artifact_.tokenizer_folder.value_or(description_.folder),
      {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.txt"});
  for (const Module& module : description_.modules) {
    if (!module.folder.empty()) add(module.folder, {"config.json", "model.safetensors"});
  }
  return paths;
}

bool Source::has_export_settings() const {
  return std::ranges::any_of(settings_, [](const Json& value) { return !value.empty(); });
}

void Source::Redeclare(OnnxDocument& document) const {
  At("$.export", [&] { ApplySignature(settings_, *document.proto().mutable_graph()); });
}

Paths Source::ExportTo(const fs::path& path, size_t external_from, Exported& report) {
  OnnxDocument document = At(name_, [&] { return ExportDocument(files_, options_, report); });
  Redeclare(document);
  return SaveOnnx(document, path, external_from);
}

std::shared_ptr<const Model::State> Source::Start(const Graph* graph, Compute compute,
                                                  size_t threads) {
  const Task task = RequireTask();
  const auto pool = SharedPool(threads);
  Container container;
  At(name_, [&] {
    ingot::Start(description_, artifact_, task, compute, *pool, container, graph).Save(container);
  });
  return std::make_shared<Model::State>(std::move(container), pool, false);
}

}  // namespace ingot::toolchain
