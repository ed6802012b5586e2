#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingot/export.h"
#include "ingot/model.h"
#include "tasks/description.h"
#include "toolchain/stored_model.h"

namespace ingot::toolchain {

inline constexpr const char* kBuildManifest = "build_manifest.json";

// A model argument: a checkpoint, an ONNX file or a build folder, with the files around it.
class Source {
 public:
  // Whether a checkpoint that has no task is refused.
  enum class Need { kTask, kNothing };

  // `config` is resolved. Reads no weights, but refuses an ONNX file that is empty or cut off.
  Source(const std::string& name, const Json& config, Need need = Need::kTask);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const std::string& name() const { return name_; }
  // The hub name, or the absolute path.
  std::string address() const { return files_.commit().empty() ? files_.address() : name_; }
  ModelFiles& files() { return files_; }
  const Description& description() const { return description_; }
  const Artifact& artifact() const { return artifact_; }
  bool is_checkpoint() const { return artifact_.graph.empty(); }
  // A bare ONNX file has none.
  std::optional<Task> task() const { return task_; }
  const std::string& why_no_task() const { return why_no_task_; }
  Task RequireTask() const;
  // Fills in the settings that the model decides.
  void Complete(Json& config) const;
  // "NAME: checkpoint, TASK", for the first line of output.
  std::string Summary() const;

  OnnxFile File();
  // A checkpoint is exported in memory.
  StoredModel Read(int least_opset = 0);
  // The checkpoint's files, or the ONNX file and its data.
  Paths WeightFiles();
  // The tokenizer, the configs and whatever else the task needs, relative to the model's folder.
  std::vector<std::string> Companions();

  // The options that the config's `loader` and `export` give.
  const ExportOptions& export_options() const { return options_; }
  // Whether the config asks for anything that would change an ONNX file on export.
  bool has_export_settings() const;
  // Applies its `dynamic_axes` and `input_tensors`.
  void Redeclare(OnnxDocument& document) const;
  Paths ExportTo(const std::filesystem::path& path, size_t external_from, Exported& report);

  // The model for its task, with `graph` in place of its own if one is given.
  std::shared_ptr<const Model::State> Start(const Graph* graph, Compute compute, size_t threads);

 private:
  void Guard();

  std::string name_;
  Json settings_;
  ExportOptions options_;
  ModelFiles files_;
  Description description_;
  Artifact artifact_;
  std::optional<Task> task_;
  std::string why_no_task_ = "no config.json tells its task. Give --task, or a build folder";
};

}  // namespace ingot::toolchain
